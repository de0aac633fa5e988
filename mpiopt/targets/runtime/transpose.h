/* Transposition, in registers and in memory. `size`, the bytes of an element, is a constant in every caller. */
#ifndef MPIOPT_TRANSPOSE_H
#define MPIOPT_TRANSPOSE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include "index.h"
#include "vector.h"

#if MPIOPT_AVX
/* Interleaves the low or the high halves of a and b, within each 16 bytes. */
__attribute__((always_inline)) static inline vi32 mpiopt_zip(int size, bool high, vi32 a, vi32 b) {
  typedef long long bits __attribute__((vector_size(MPIOPT_VECTOR_BYTES)));
  const bits x = (bits)a, y = (bits)b;
  if (size == 1) return (vi32)(high ? MPIOPT_MM(unpackhi_epi8)(x, y) : MPIOPT_MM(unpacklo_epi8)(x, y));
  if (size == 2) return (vi32)(high ? MPIOPT_MM(unpackhi_epi16)(x, y) : MPIOPT_MM(unpacklo_epi16)(x, y));
  if (size == 4) return (vi32)(high ? MPIOPT_MM(unpackhi_epi32)(x, y) : MPIOPT_MM(unpacklo_epi32)(x, y));
  return (vi32)(high ? MPIOPT_MM(unpackhi_epi64)(x, y) : MPIOPT_MM(unpacklo_epi64)(x, y));
}
/* A vector of pieces of 16 bytes that lie `step` bytes apart. */
__attribute__((always_inline)) static inline vi32 mpiopt_load_pieces(const char *from, int64_t step) {
  const __m256i low = _mm256_loadu2_m128i((const __m128i *)(from + step), (const __m128i *)from);
#if MPIOPT_AVX == 512
  const __m256i high = _mm256_loadu2_m128i((const __m128i *)(from + 3 * step), (const __m128i *)(from + 2 * step));
  return (vi32)_mm512_inserti32x8(_mm512_castsi256_si512(low), high, 1);
#else
  return (vi32)low;
#endif
}
#endif

/* Reads 16 bytes from each of as many rows as a vector has elements, and gives a vector for each column. */
__attribute__((always_inline)) static inline void mpiopt_load_columns(int size, const char *from, int64_t pitch,
                                                                      vi32 *columns) {
  const int count = 16 / size;
#if MPIOPT_AVX
  _Pragma("GCC unroll 16") for (int i = 0; i < count; i++)
    columns[i] = mpiopt_load_pieces(from + i * pitch, count * pitch);
  _Pragma("GCC unroll 4") for (int round = 0; round < __builtin_ctz((unsigned)count); round++) {
    vi32 zipped[16]; /* a perfect shuffle moves one bit of an element's row number into its column number */
    _Pragma("GCC unroll 16") for (int i = 0; i < count; i++)
      zipped[i] = mpiopt_zip(size, i % 2, columns[i / 2], columns[(i + count) / 2]);
    _Pragma("GCC unroll 16") for (int i = 0; i < count; i++) columns[i] = zipped[i];
  }
#else
  for (int j = 0; j < count; j++)
    for (int i = 0; i < MPIOPT_VECTOR_BYTES / size; i++)
      memcpy((char *)&columns[j] + i * size, from + i * pitch + j * size, (size_t)size);
#endif
}

/* A tile has so many bytes in each row of the source, and of the result. A larger result bypasses the cache. */
enum { MPIOPT_TRANSPOSE_READ = 512, MPIOPT_TRANSPOSE_WRITE = 128, MPIOPT_TRANSPOSE_CACHED = 1 << 22 };

/* Transposes one tile, with pitches in bytes. It goes through a dense copy, because rows a power of two apart would
   evict each other before their cache lines were used up. */
__attribute__((always_inline)) static inline void mpiopt_transpose_tile(int size, int64_t rows, int64_t cols,
                                                                        const char *from, int64_t from_row, char *to,
                                                                        int64_t to_row, bool streams) {
  enum { pitch = MPIOPT_TRANSPOSE_READ + 64 };
  __attribute__((aligned(64))) char copy[MPIOPT_TRANSPOSE_WRITE * pitch];
  const int64_t lanes = MPIOPT_VECTOR_BYTES / size, count = 16 / size;
  const int64_t whole_rows = rows / lanes * lanes, whole_cols = cols / count * count;
  for (int64_t i = 0; i < whole_rows; i++) {
    const char *row = from + i * from_row;
    for (int at = 0; at < MPIOPT_TRANSPOSE_READ; at += 64) mpiopt_prefetch(row, MPIOPT_TRANSPOSE_READ + at);
    if (cols * size == MPIOPT_TRANSPOSE_READ)
      for (int at = 0; at < MPIOPT_TRANSPOSE_READ; at += MPIOPT_VECTOR_BYTES)
        memcpy(copy + i * pitch + at, row + at, MPIOPT_VECTOR_BYTES);
    else memcpy(copy + i * pitch, row, (size_t)(cols * size));
  }
  for (int64_t j = 0; j < whole_cols; j += count)
    for (int64_t i = 0; i < whole_rows; i += lanes) {
      vi32 columns[16];
      mpiopt_load_columns(size, copy + i * pitch + j * size, pitch, columns);
      _Pragma("GCC unroll 16") for (int c = 0; c < count; c++) {
        char *out = to + (j + c) * to_row + i * size;
        if (streams) vi32_stream((int32_t *)out, columns[c]);
        else memcpy(out, &columns[c], MPIOPT_VECTOR_BYTES);
      }
    }
  for (int64_t j = whole_rows == rows ? whole_cols : 0; j < cols; j++)
    for (int64_t i = j < whole_cols ? whole_rows : 0; i < rows; i++)
      memcpy(to + j * to_row + i * size, from + i * from_row + j * size, (size_t)size);
}

/* to[j][i] = from[i][j] for i < rows and j < cols, with pitches in elements. `size` is 1, 2, 4 or 8. */
__attribute__((always_inline)) static inline void mpiopt_transpose(int size, int64_t rows, int64_t cols,
                                                                   const void *from, int64_t from_row, void *to,
                                                                   int64_t to_row) {
  if (rows <= 0 || cols <= 0) return;
  const bool streams = MPIOPT_AVX == 512 && rows * cols * size > MPIOPT_TRANSPOSE_CACHED && to_row * size % 64 == 0 &&
                       (uintptr_t)to % (uintptr_t)size == 0;
  const int64_t height = MPIOPT_TRANSPOSE_WRITE / size, width = MPIOPT_TRANSPOSE_READ / size;
  const int64_t unaligned = streams ? mpiopt_lanes_to_align(to, size, 64 / size) : 0;
  for (int64_t i = 0, end = unaligned ? unaligned : height; i < rows; i = end, end += height)
    for (int64_t j = 0; j < cols; j += width)
      mpiopt_transpose_tile(size, mpiopt_min(end, rows) - i, mpiopt_min(width, cols - j),
                            (const char *)from + (i * from_row + j) * size, from_row * size,
                            (char *)to + (j * to_row + i) * size, to_row * size, streams);
  if (streams) mpiopt_stream_fence();
}

#endif
