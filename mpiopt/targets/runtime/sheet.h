/* For loops that run through a sheet: several rows of a box, with the gaps between them, as one long row. */
#ifndef MPIOPT_SHEET_H
#define MPIOPT_SHEET_H

#include "index.h"
#include "vector.h"
#include <stdbool.h>
#include <stdint.h>

#ifndef MPIOPT_SHEET_BYTES
#define MPIOPT_SHEET_BYTES (768 << 10) /* What one plane's sheets may take up, for the next to find them cached. */
#endif

/* How many of so many rows go into each sheet, if a row and all that it reads of other planes take `row_bytes`. */
static inline int64_t mpiopt_sheet_rows(int64_t rows, int64_t row_bytes) {
  const int64_t sheets = (rows - 1) / mpiopt_max(MPIOPT_SHEET_BYTES / row_bytes, 1) + 1;
  return (rows - 1) / sheets + 1;
}

#ifndef MPIOPT_CACHED_BYTES
#define MPIOPT_CACHED_BYTES (16 << 20) /* Tiles this small stay in the last-level cache, and lose by being warmed. */
#endif

static inline bool mpiopt_outgrows_cache(int64_t bytes) { return bytes > MPIOPT_CACHED_BYTES; }

/* The column of each lane of a vector, in rows of `width` elements that begin `pitch` apart. */
typedef struct {
  vi32 column, width, pitch, step;
} vi32_columns;

/* The column of each lane of a vector, in rows of `width` elements that begin `pitch` apart. */
typedef struct {
  vi64 column, width, pitch, step;
} vi64_columns;

/* Those of the n elements from `offset` on. The other lanes count as lying in a gap. */
static inline vi64_columns vi64_columns_at(int64_t offset, int64_t n, int64_t width, int64_t pitch) {
  vi64_columns at = {vi64_iota(offset % pitch), vi64_splat(width), vi64_splat(pitch),
                     vi64_splat(MPIOPT_LANES64 % pitch)};
  for (int64_t last = at.column[MPIOPT_LANES64 - 1]; last >= pitch; last -= pitch)
    at.column -= at.pitch & (vi64)(at.column >= at.pitch);
  at.column = vi64_select(vi64_first_n(n), at.column, at.width);
  return at;
}

/* Those of the n elements from `offset` on. The other lanes count as lying in a gap. */
static inline vi32_columns vi32_columns_at(int64_t offset, int64_t n, int64_t width, int64_t pitch) {
  if (pitch > 1 << 30) /* too long for a lane; but then MPIOPT_SHEET_BYTES leaves the sheet one row, and no gap */
    width = pitch = 1 << 30;
  vi32_columns at = {vi32_iota((int32_t)(offset % pitch)), vi32_splat((int32_t)width), vi32_splat((int32_t)pitch),
                     vi32_splat((int32_t)(MPIOPT_LANES32 % pitch))};
  for (int64_t last = at.column[MPIOPT_LANES32 - 1]; last >= pitch; last -= pitch)
    at.column -= at.pitch & (vi32)(at.column >= at.pitch);
  at.column = vi32_select(vi32_first_n(n), at.column, at.width);
  return at;
}

/* Those of the next vector. */
__attribute__((always_inline)) static inline vi32_columns vi32_columns_next(vi32_columns at) {
  at.column += at.step;
#if MPIOPT_AVX == 512
  at.column = (vi32)_mm512_min_epu32((__m512i)at.column, (__m512i)(at.column - at.pitch));
#else
  at.column -= at.pitch & (vi32)(at.column >= at.pitch);
#endif
  return at;
}

/* Those of the next vector. */
__attribute__((always_inline)) static inline vi64_columns vi64_columns_next(vi64_columns at) {
  at.column += at.step;
#if MPIOPT_AVX == 512
  at.column = (vi64)_mm512_min_epu64((__m512i)at.column, (__m512i)(at.column - at.pitch));
#else
  at.column -= at.pitch & (vi64)(at.column >= at.pitch);
#endif
  return at;
}

/* Stores the lanes that lie in a row. The gaps are not written to at all. */
__attribute__((always_inline)) static inline void vf32_store_in_rows(float *p, vf32 v, vi32_columns at) {
#if MPIOPT_AVX == 512
  _mm512_mask_storeu_ps(p, _mm512_cmplt_epi32_mask((__m512i)at.column, (__m512i)at.width), v);
#else
  const vi32 outside = (vi32)(at.column >= at.width);
  if (!vi32_any(outside))
    vf32_store(p, v);
  else
    for (int lane = 0; lane < MPIOPT_LANES32; lane++)
      if (!outside[lane]) p[lane] = v[lane];
#endif
}

/* Stores the lanes that lie in a row. The gaps are not written to at all. */
__attribute__((always_inline)) static inline void vf64_store_in_rows(double *p, vf64 v, vi64_columns at) {
#if MPIOPT_AVX == 512
  _mm512_mask_storeu_pd(p, _mm512_cmplt_epi64_mask((__m512i)at.column, (__m512i)at.width), v);
#else
  const vi64 outside = (vi64)(at.column >= at.width);
  if (!vi32_any((vi32)outside))
    vf64_store(p, v);
  else
    for (int lane = 0; lane < MPIOPT_LANES64; lane++)
      if (!outside[lane]) p[lane] = v[lane];
#endif
}

/* The same at a vector-aligned address, past the cache unless the vector meets a gap. */
__attribute__((always_inline)) static inline void vf32_stream_in_rows(float *p, vf32 v, vi32_columns at) {
  if (vi32_any((vi32)(at.column >= at.width)))
    vf32_store_in_rows(p, v, at);
  else
    vf32_stream(p, v);
}

/* The same at a vector-aligned address, past the cache unless the vector meets a gap. */
__attribute__((always_inline)) static inline void vf64_stream_in_rows(double *p, vf64 v, vi64_columns at) {
  if (vi32_any((vi32)(at.column >= at.width)))
    vf64_store_in_rows(p, v, at);
  else
    vf64_stream(p, v);
}

/* Brings so many bytes at each of three addresses, which may repeat, into the cache. It loads them, because a busy
   processor drops prefetches, and from the end, so that what is needed first is nearest. */
static inline void mpiopt_warm(int64_t bytes, const void *a, const void *b, const void *c) {
  typedef const volatile float word __attribute__((may_alias)); /* measured to be quicker than an integer */
  for (int64_t k = bytes / 4 - 1; k >= 0; k -= 16)
    (void)((word *)a)[k], (void)((word *)b)[k], (void)((word *)c)[k];
}

#endif
