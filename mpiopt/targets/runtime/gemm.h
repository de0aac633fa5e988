/* Matrix products. A block of B is packed to stay in the L2 cache, and a few rows of A sweep over it while a tile
   of C stays in registers. The code is written once: `size`, the bytes of an element (2 for bf16, 4 for f32, 8 for
   f64), is a constant in each entry point, into which the rest is inlined. The entry points themselves stay out of
   line, so that a caller's variables do not compete with the tile for registers. */
#ifndef MPIOPT_GEMM_H
#define MPIOPT_GEMM_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include "index.h"
#include "vector.h"
#include "vector_convert.h"

/* The bytes of scratch that a product needs: a packed block of B, then one of A. */
#define MPIOPT_GEMM_SCRATCH 2752512

/* The register tile, 6 rows of 4 vectors if there are 32 registers and of 2 if there are 16, and the cache blocks. */
enum {
  MPIOPT_TILE_ROWS = 6,
#if MPIOPT_VECTOR_BYTES == 64 || defined(__aarch64__)
  MPIOPT_TILE_VECTORS = 4,
#else
  MPIOPT_TILE_VECTORS = 2,
#endif
  MPIOPT_PANEL_BYTES = MPIOPT_TILE_VECTORS * MPIOPT_VECTOR_BYTES, /* of one row of a tile */
  MPIOPT_DEPTH_BYTES = 2048,                                      /* of one row of a block of A */
  MPIOPT_A_PITCH = MPIOPT_DEPTH_BYTES + 64,                       /* packed rows of A fall in different cache sets */
  MPIOPT_B_BLOCK_BYTES = 8192 * MPIOPT_VECTOR_BYTES,
  MPIOPT_A_BLOCK_ROWS = (MPIOPT_GEMM_SCRATCH - MPIOPT_B_BLOCK_BYTES) / MPIOPT_A_PITCH
};

/* An operand, with its strides in bytes. */
typedef struct {
  const char *data;
  int64_t row, col;
} mpiopt_matrix;

/* The part of x from row i and column j on. */
static inline mpiopt_matrix mpiopt_submatrix(mpiopt_matrix x, int64_t i, int64_t j) {
  x.data += i * x.row + j * x.col;
  return x;
}

/* Copies rows x cols of x to rows `pitch` bytes apart, widens bf16, and pads each row to whole vectors with zeros. */
__attribute__((always_inline)) static inline void mpiopt_gemm_pack(int size, char *to, int64_t pitch, mpiopt_matrix x,
                                                                   int64_t rows, int64_t cols) {
  const int wide = size == 2 ? 4 : size, lanes = MPIOPT_VECTOR_BYTES / wide;
  for (int64_t i = 0; i < rows; i++, to += pitch) {
    int64_t j = 0;
    for (; x.col == size && j + lanes <= cols; j += lanes) {
      const char *from = mpiopt_submatrix(x, i, j).data;
      mpiopt_prefetch(from, 8 * x.row);
      if (size == 2) vf32_store((float *)(to + j * wide), vf32_load_bf16((const uint16_t *)from));
      else memcpy(to + j * wide, from, MPIOPT_VECTOR_BYTES);
    }
    if (cols % lanes) memset(to + cols / lanes * MPIOPT_VECTOR_BYTES, 0, MPIOPT_VECTOR_BYTES);
    for (; j < cols; j++) {
      const char *from = mpiopt_submatrix(x, i, j).data;
      const uint32_t widened = size == 2 ? (uint32_t)*(const uint16_t *)from << 16 : 0;
      memcpy(to + j * wide, size == 2 ? (const char *)&widened : from, (size_t)wide);
    }
  }
}

/* A rows x cols tile of C (+)= rows of A times a packed panel of B. `vectors` is a constant that covers cols. */
#define MPIOPT_GEMM_TILE(T, V)                                                                        \
  do {                                                                                                \
    enum { lanes = MPIOPT_VECTOR_BYTES / sizeof(T) };                                                 \
    V sum[MPIOPT_TILE_ROWS][MPIOPT_TILE_VECTORS];                                                     \
    const T *a_row[MPIOPT_TILE_ROWS], *b = (const T *)panel;                                          \
    _Pragma("GCC unroll 6") for (int i = 0; i < MPIOPT_TILE_ROWS; i++) {                              \
      a_row[i] = (const T *)mpiopt_submatrix(a, i < rows ? i : 0, 0).data;                            \
      _Pragma("GCC unroll 4") for (int j = 0; j < MPIOPT_TILE_VECTORS; j++) sum[i][j] = V##_splat(0); \
      for (int j = 0; j <= vectors * MPIOPT_VECTOR_BYTES; j += 64) mpiopt_prefetch(c, i * c_row + j); \
    }                                                                                                 \
    for (int64_t p = 0; p < depth; p++, b += MPIOPT_TILE_VECTORS * lanes)                             \
      _Pragma("GCC unroll 6") for (int i = 0; i < MPIOPT_TILE_ROWS; i++)                              \
        _Pragma("GCC unroll 4") for (int j = 0; j < MPIOPT_TILE_VECTORS; j++)                         \
          if (j < vectors) sum[i][j] += a_row[i][p] * V##_load(b + j * lanes);                        \
    _Pragma("GCC unroll 6") for (int i = 0; i < MPIOPT_TILE_ROWS; i++)                                \
      _Pragma("GCC unroll 4") for (int j = 0; j < MPIOPT_TILE_VECTORS; j++) {                         \
        const int64_t n = cols - j * lanes;                                                           \
        if (i >= rows || j >= vectors || n <= 0) continue;                                            \
        T *out = (T *)(c + i * c_row) + j * lanes;                                                    \
        if (n >= lanes) V##_store(out, accumulate ? sum[i][j] + V##_load(out) : sum[i][j]);           \
        else V##_store_n(out, accumulate ? sum[i][j] + V##_load_n(out, n) : sum[i][j], n);            \
      }                                                                                               \
  } while (0)

/* Rows past the edge repeat the first row of A and are not stored. */
__attribute__((always_inline)) static inline void mpiopt_gemm_tile(int size, int vectors, int64_t rows, int64_t cols,
                                                                   int64_t depth, mpiopt_matrix a, const char *panel,
                                                                   char *c, int64_t c_row, bool accumulate) {
  if (size == 8) MPIOPT_GEMM_TILE(double, vf64);
  else MPIOPT_GEMM_TILE(float, vf32);
}

/* Packs depth x cols of B as panels one tile wide, in strips of rows so that B is read along either axis. */
__attribute__((always_inline)) static inline void mpiopt_gemm_pack_panels(int size, char *to, mpiopt_matrix b,
                                                                          int64_t depth, int64_t cols) {
  const int64_t wide = size == 2 ? 4 : size, width = MPIOPT_PANEL_BYTES / wide, strip = 8;
  for (int64_t p = 0; p < depth; p += strip)
    for (int64_t j = 0; j < cols; j += width)
      mpiopt_gemm_pack(size, to + (j * depth + p * width) * wide, MPIOPT_PANEL_BYTES, mpiopt_submatrix(b, p, j),
                       mpiopt_min(strip, depth - p), mpiopt_min(width, cols - j));
}

/* C (+)= A B for a block of A whose rows are dense, and a packed block of B. `size` is that of C's elements. */
__attribute__((always_inline)) static inline void mpiopt_gemm_block(int size, int64_t m, int64_t n, int64_t depth,
                                                                    mpiopt_matrix a, const char *panels, char *c,
                                                                    int64_t c_row, bool accumulate) {
  const int64_t width = MPIOPT_PANEL_BYTES / size, lanes = MPIOPT_VECTOR_BYTES / size;
  for (int64_t i = 0; i < m; i += MPIOPT_TILE_ROWS) {
    const mpiopt_matrix rows = mpiopt_submatrix(a, i, 0);
    for (int next = MPIOPT_TILE_ROWS; next < 2 * MPIOPT_TILE_ROWS; next++) /* the hardware fetches the rest */
      for (int64_t at = 64; at < depth * size / 4; at += 64) mpiopt_prefetch(rows.data, next * a.row + at - 64);
    int64_t j = 0;
    for (; n - j > width - lanes; j += width)
      mpiopt_gemm_tile(size, MPIOPT_TILE_VECTORS, m - i, n - j, depth, rows, panels + j * depth * size,
                       c + i * c_row + j * size, c_row, accumulate);
    for (int64_t rest = j; rest < n; rest += lanes) /* a narrow last panel, a vector at a time */
      mpiopt_gemm_tile(size, 1, m - i, n - rest, depth, rows, panels + (j * depth + rest - j) * size,
                       c + i * c_row + rest * size, c_row, accumulate);
  }
}

/* C (+)= A B, with strides in bytes. */
__attribute__((always_inline)) static inline void mpiopt_gemm(int size, int64_t m, int64_t n, int64_t k,
                                                              mpiopt_matrix a, mpiopt_matrix b, char *c, int64_t c_row,
                                                              bool accumulate, char *scratch) {
  const int wide = size == 2 ? 4 : size;
  if (m <= 0 || n <= 0) return;
  for (int64_t i = 0; k <= 0 && !accumulate && i < m; i++) memset(c + i * c_row, 0, (size_t)(n * wide));
  const bool pack_a = size == 2 || a.col != size;
  const int64_t block_rows = pack_a ? (int64_t)MPIOPT_A_BLOCK_ROWS : m, block_depth = MPIOPT_DEPTH_BYTES / wide;
  const int64_t width = MPIOPT_PANEL_BYTES / wide;
  char *const panels = scratch, *const packed_a = scratch + MPIOPT_B_BLOCK_BYTES;
  for (int64_t i = 0; i < m; i += block_rows)
    for (int64_t p = 0; p < k; p += block_depth) {
      const int64_t rows = mpiopt_min(block_rows, m - i), depth = mpiopt_min(block_depth, k - p);
      const int64_t block_cols = MPIOPT_B_BLOCK_BYTES / MPIOPT_PANEL_BYTES / depth * width;
      mpiopt_matrix block = mpiopt_submatrix(a, i, p);
      if (pack_a) {
        const int64_t strip = a.col == size ? depth : MPIOPT_LANES32; /* of columns, so a transpose stays in cache */
        for (int64_t q = 0; q < depth; q += strip)
          mpiopt_gemm_pack(size, packed_a + q * wide, MPIOPT_A_PITCH, mpiopt_submatrix(block, 0, q), rows,
                           mpiopt_min(strip, depth - q));
        block.data = packed_a, block.row = MPIOPT_A_PITCH, block.col = wide;
      }
      for (int64_t j = 0; j < n; j += block_cols) {
        const int64_t cols = mpiopt_min(block_cols, n - j);
        mpiopt_gemm_pack_panels(size, panels, mpiopt_submatrix(b, p, j), depth, cols);
        mpiopt_gemm_block(wide, rows, cols, depth, block, panels, c + i * c_row + j * wide, c_row, accumulate || p > 0);
      }
    }
}

#ifdef MPIOPT_BLAS
#include <cblas.h>
/* The leading dimension that describes rows x cols with these strides to BLAS, or 0 if there is none. */
static inline int mpiopt_blas_pitch(int64_t rows, int64_t cols, int64_t row, int64_t col) {
  const int64_t pitch = col == 1 ? row : row == 1 ? col : 0, least = col == 1 ? cols : rows;
  const bool fits = mpiopt_min(rows, cols) > 0 && mpiopt_max(pitch, mpiopt_max(rows, cols)) <= INT32_MAX;
  return fits && pitch >= least ? (int)pitch : 0;
}
/* Hands the enclosing function's product to a CBLAS routine and returns, if the strides allow. */
#define MPIOPT_TRY_BLAS(routine)                                                                                   \
  do {                                                                                                             \
    const int lda = mpiopt_blas_pitch(m, k, a_row, a_col), ldb = mpiopt_blas_pitch(k, n, b_row, b_col);            \
    const int ldc = mpiopt_blas_pitch(m, n, c_row, 1);                                                             \
    if (!lda || !ldb || !ldc) break;                                                                               \
    routine(CblasRowMajor, a_col == 1 ? CblasNoTrans : CblasTrans, b_col == 1 ? CblasNoTrans : CblasTrans, (int)m, \
            (int)n, (int)k, 1, a, lda, b, ldb, accumulate, c, ldc);                                                \
    return;                                                                                                        \
  } while (0)
#else
#define MPIOPT_TRY_BLAS(routine) (void)0
#endif

/* C (+)= A B, with strides in elements. `scratch` is MPIOPT_GEMM_SCRATCH bytes, aligned to 64. */
__attribute__((noinline, unused))
static void mpiopt_gemm_f32(int64_t m, int64_t n, int64_t k, const float *a, int64_t a_row, int64_t a_col,
                            const float *b, int64_t b_row, int64_t b_col, float *c, int64_t c_row,
                            bool accumulate, void *scratch) {
  MPIOPT_TRY_BLAS(cblas_sgemm);
  const mpiopt_matrix left = {(const char *)a, 4 * a_row, 4 * a_col}, right = {(const char *)b, 4 * b_row, 4 * b_col};
  mpiopt_gemm(4, m, n, k, left, right, (char *)c, 4 * c_row, accumulate, (char *)scratch);
}

/* C (+)= A B, with strides in elements. `scratch` is MPIOPT_GEMM_SCRATCH bytes, aligned to 64. */
__attribute__((noinline, unused))
static void mpiopt_gemm_f64(int64_t m, int64_t n, int64_t k, const double *a, int64_t a_row, int64_t a_col,
                            const double *b, int64_t b_row, int64_t b_col, double *c, int64_t c_row,
                            bool accumulate, void *scratch) {
  MPIOPT_TRY_BLAS(cblas_dgemm);
  const mpiopt_matrix left = {(const char *)a, 8 * a_row, 8 * a_col}, right = {(const char *)b, 8 * b_row, 8 * b_col};
  mpiopt_gemm(8, m, n, k, left, right, (char *)c, 8 * c_row, accumulate, (char *)scratch);
}

/* C (+)= A B, with strides in elements. `scratch` is MPIOPT_GEMM_SCRATCH bytes, aligned to 64. */
__attribute__((noinline, unused))
static void mpiopt_gemm_bf16(int64_t m, int64_t n, int64_t k, const uint16_t *a, int64_t a_row, int64_t a_col,
                             const uint16_t *b, int64_t b_row, int64_t b_col, float *c, int64_t c_row,
                             bool accumulate, void *scratch) {
  const mpiopt_matrix left = {(const char *)a, 2 * a_row, 2 * a_col}, right = {(const char *)b, 2 * b_row, 2 * b_col};
  mpiopt_gemm(2, m, n, k, left, right, (char *)c, 4 * c_row, accumulate, (char *)scratch);
}

#endif
