/* 8- and 16-bit integers, which a vi32 holds sign-extended. */
#ifndef MPIOPT_VECTOR_NARROW_H
#define MPIOPT_VECTOR_NARROW_H

#include <stdint.h>
#include <string.h>
#include "vector.h"

typedef int8_t vi8 __attribute__((vector_size(MPIOPT_VECTOR_BYTES / 4)));

typedef int16_t vi16 __attribute__((vector_size(MPIOPT_VECTOR_BYTES / 2)));

static inline vi32 vi32_round_i8(vi32 v) { return (vi32)((vu32)v << 24) >> 24; }

static inline vi32 vi32_round_i16(vi32 v) { return (vi32)((vu32)v << 16) >> 16; }

/* The first n lanes from p, and zeros. Nothing past them is read. */
static inline vi32 vi32_load_i8_n(const int8_t *p, int64_t n) {
#if MPIOPT_AVX == 512
  return (vi32)_mm512_cvtepi8_epi32(_mm_maskz_loadu_epi8((__mmask16)((1u << n) - 1), p));
#else
  vi8 v = {0};
  if (n > 0) memcpy(&v, p, (size_t)n);
  return __builtin_convertvector(v, vi32);
#endif
}

/* The first n lanes from p, and zeros. Nothing past them is read. */
static inline vi32 vi32_load_i16_n(const int16_t *p, int64_t n) {
#if MPIOPT_AVX == 512
  return (vi32)_mm512_cvtepi16_epi32(_mm256_maskz_loadu_epi16((__mmask16)((1u << n) - 1), p));
#else
  vi16 v = {0};
  if (n > 0) memcpy(&v, p, (size_t)n * sizeof *p);
  return __builtin_convertvector(v, vi32);
#endif
}

static inline void vi32_store_i8_n(int8_t *p, vi32 v, int64_t n) {
#if MPIOPT_AVX == 512
  _mm_mask_storeu_epi8(p, (__mmask16)((1u << n) - 1), _mm512_cvtepi32_epi8((__m512i)v));
#else
  const vi8 narrow = __builtin_convertvector(v, vi8);
  if (n > 0) memcpy(p, &narrow, (size_t)n);
#endif
}

static inline void vi32_store_i16_n(int16_t *p, vi32 v, int64_t n) {
#if MPIOPT_AVX == 512
  _mm256_mask_storeu_epi16(p, (__mmask16)((1u << n) - 1), _mm512_cvtepi32_epi16((__m512i)v));
#else
  const vi16 narrow = __builtin_convertvector(v, vi16);
  if (n > 0) memcpy(p, &narrow, (size_t)n * sizeof *p);
#endif
}

static inline vi32 vi32_load_i8(const int8_t *p) { return vi32_load_i8_n(p, MPIOPT_LANES32); }

static inline vi32 vi32_load_i16(const int16_t *p) { return vi32_load_i16_n(p, MPIOPT_LANES32); }

static inline void vi32_store_i8(int8_t *p, vi32 v) { vi32_store_i8_n(p, v, MPIOPT_LANES32); }

static inline void vi32_store_i16(int16_t *p, vi32 v) { vi32_store_i16_n(p, v, MPIOPT_LANES32); }

#endif
