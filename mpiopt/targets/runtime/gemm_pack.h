/* Packing the operands of a matrix product: any strides and element type in, dense rows of whole vectors out. */
#ifndef MPIOPT_GEMM_PACK_H
#define MPIOPT_GEMM_PACK_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include "index.h"
#include "transpose.h"
#include "vector.h"
#include "vector_convert.h"

/* An operand, with its strides in bytes. If its elements are pairs, the halves of one lie `mate` bytes apart. */
typedef struct {
  const char *data;
  int64_t row, col, mate;
} mpiopt_matrix;

/* A matrix with strides in elements of `size` bytes. */
static inline mpiopt_matrix mpiopt_strided(const void *data, int64_t size, int64_t row, int64_t col) {
  const mpiopt_matrix x = {(const char *)data, size * row, size * col, 0};
  return x;
}

/* The part of x from row i and column j on. */
static inline mpiopt_matrix mpiopt_submatrix(mpiopt_matrix x, int64_t i, int64_t j) {
  x.data += i * x.row + j * x.col;
  return x;
}

static inline bool mpiopt_by_columns(mpiopt_matrix x) { return mpiopt_max(x.row, -x.row) < mpiopt_max(x.col, -x.col); }

/* The state of a walk along a matrix's denser axis. A reader that looks at the values keeps its findings in `seen`. */
typedef struct {
  vi32 seen;
  int64_t step, mate;
} mpiopt_walk;

/* Gives the next n elements, at most a vector of them, in their packed form and followed by zeros. */
typedef vi32 mpiopt_reader(mpiopt_walk *walk, const char *from, int64_t n);

/* Packs rows x cols of x to rows `pitch` bytes apart. False if the micro-kernel cannot take these values. */
typedef bool mpiopt_packer(char *to, int64_t pitch, const mpiopt_matrix *x, int64_t rows, int64_t cols);

/* n elements that lie `step` bytes apart, and zeros. */
static inline vi32 mpiopt_gather(int size, const char *from, int64_t step, int64_t n) {
  vi32 v = {0};
  _Pragma("GCC unroll 1") for (int64_t i = 0; i < n; i++) memcpy((char *)&v + i * size, from + i * step, (size_t)size);
  return v;
}

/* The body of every packer. `size` is the bytes of a packed element. Returns what the reader has seen. */
__attribute__((always_inline)) static inline vi32 mpiopt_pack(int size, mpiopt_reader *read, char *to, int64_t pitch,
                                                              mpiopt_matrix x, int64_t rows, int64_t cols) {
  const int lanes = MPIOPT_VECTOR_BYTES / size, count = 16 / size;
  mpiopt_walk walk = {{0}, mpiopt_by_columns(x) ? x.row : x.col, x.mate};
  if (!mpiopt_by_columns(x)) {
    for (int64_t i = 0; i < rows; i++)
      for (int64_t j = 0; j < cols; j += lanes) {
        const char *from = mpiopt_submatrix(x, i, j).data;
        mpiopt_prefetch(from, 8 * x.row), mpiopt_prefetch(from, 8 * x.row + x.mate);
        const vi32 packed = read(&walk, from, mpiopt_min(lanes, cols - j));
        memcpy(to + i * pitch + j * size, &packed, sizeof packed);
      }
    return walk.seen;
  }
  for (int64_t j = 0; j < cols; j += lanes)
    for (int64_t i = 0; i < rows; i += lanes) {
      vi32 square[MPIOPT_LANES32], turned[4];
      const int64_t height = mpiopt_min(lanes, rows - i), width = mpiopt_min(lanes, cols - j);
      for (int64_t q = 0; q < width; q++) {
        const char *from = mpiopt_submatrix(x, i, j + q).data;
        mpiopt_prefetch(from, lanes * x.col), mpiopt_prefetch(from, lanes * x.col + x.mate);
        square[q] = read(&walk, from, height);
      }
      for (int64_t q = width; q < lanes; q++) square[q] = vi32_splat(0);
      for (int64_t p = 0; p < height; p += count) {
        mpiopt_load_columns(size, (const char *)square + p * size, MPIOPT_VECTOR_BYTES, turned);
        for (int q = 0; q < count; q++)
          if (p + q < height) memcpy(to + (i + p + q) * pitch + j * size, &turned[q], sizeof turned[q]);
      }
    }
  return walk.seen;
}

static inline vi32 mpiopt_read_f32(mpiopt_walk *walk, const char *from, int64_t n) {
  if (walk->step != 4) return mpiopt_gather(4, from, walk->step, n);
  return (vi32)(n == MPIOPT_LANES32 ? vf32_load((const float *)from) : vf32_load_n((const float *)from, n));
}

static inline bool mpiopt_pack_f32(char *to, int64_t pitch, const mpiopt_matrix *x, int64_t rows, int64_t cols) {
  mpiopt_pack(4, mpiopt_read_f32, to, pitch, *x, rows, cols);
  return true;
}

static inline vi32 mpiopt_read_f64(mpiopt_walk *walk, const char *from, int64_t n) {
  if (walk->step != 8) return mpiopt_gather(8, from, walk->step, n);
  return (vi32)(n == MPIOPT_LANES64 ? vf64_load((const double *)from) : vf64_load_n((const double *)from, n));
}

static inline bool mpiopt_pack_f64(char *to, int64_t pitch, const mpiopt_matrix *x, int64_t rows, int64_t cols) {
  mpiopt_pack(8, mpiopt_read_f64, to, pitch, *x, rows, cols);
  return true;
}

/* Widens to f32. */
static inline vi32 mpiopt_read_bf16(mpiopt_walk *walk, const char *from, int64_t n) {
  const uint16_t *dense = (const uint16_t *)from;
  if (walk->step == 2) return (vi32)(n == MPIOPT_LANES32 ? vf32_load_bf16(dense) : vf32_load_bf16_n(dense, n));
  const vi32 gathered = mpiopt_gather(2, from, walk->step, n);
  return (vi32)vf32_load_bf16((const uint16_t *)&gathered);
}

static inline bool mpiopt_pack_bf16(char *to, int64_t pitch, const mpiopt_matrix *x, int64_t rows, int64_t cols) {
  mpiopt_pack(4, mpiopt_read_bf16, to, pitch, *x, rows, cols);
  return true;
}

#endif
