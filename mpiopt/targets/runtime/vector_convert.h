/* Conversions between vector types, and to and from arrays of bf16 and f16.
   Beside 64-bit lanes, 32-bit values sit in the low half of their vector. */
#ifndef MPIOPT_VECTOR_CONVERT_H
#define MPIOPT_VECTOR_CONVERT_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include "vector.h"

typedef float vf32_half __attribute__((vector_size(MPIOPT_VECTOR_BYTES / 2)));

typedef int32_t vi32_half __attribute__((vector_size(MPIOPT_VECTOR_BYTES / 2)));

static inline vf32 vf32_from_vi32(vi32 v) { return __builtin_convertvector(v, vf32); }

static inline vf64 vf64_from_vi64(vi64 v) { return __builtin_convertvector(v, vf64); }

/* Widens the low half. */
static inline vf64 vf64_from_vf32(vf32 v) {
  vf32_half low;
  memcpy(&low, &v, sizeof low);
#if MPIOPT_AVX
  return MPIOPT_MM(cvtps_pd)(low);
#else
  return __builtin_convertvector(low, vf64);
#endif
}

/* Widens the low half. */
static inline vf64 vf64_from_vi32(vi32 v) {
  vi32_half low;
  memcpy(&low, &v, sizeof low);
#if MPIOPT_AVX == 512
  return _mm512_cvtepi32_pd((__m256i)low);
#else
  return __builtin_convertvector(low, vf64);
#endif
}

/* Widens the low half. */
static inline vi64 vi64_from_vi32(vi32 v) {
  vi32_half low;
  memcpy(&low, &v, sizeof low);
#if MPIOPT_AVX == 512
  return (vi64)_mm512_cvtepi32_epi64((__m256i)low);
#else
  return __builtin_convertvector(low, vi64);
#endif
}

/* A vector of `low` and zeros. */
static inline vf32 vf32_from_half(vf32_half low) {
#if MPIOPT_AVX == 512
  return _mm512_zextps256_ps512(low);
#elif MPIOPT_AVX == 256
  return _mm256_zextps128_ps256(low);
#else
  vf32 v = {0};
  memcpy(&v, &low, sizeof low);
  return v;
#endif
}

static inline vf32 vf32_from_vf64(vf64 v) { return vf32_from_half(__builtin_convertvector(v, vf32_half)); }

static inline vf32 vf32_from_vi64(vi64 v) { return vf32_from_half(__builtin_convertvector(v, vf32_half)); }

static inline vi32 vi32_from_vi64(vi64 v) {
  return (vi32)vf32_from_half((vf32_half)__builtin_convertvector(v, vi32_half));
}

static inline vi32 vi32_from_vf32(vf32 v) { return __builtin_convertvector(v, vi32); }

static inline vi64 vi64_from_vf64(vf64 v) { return __builtin_convertvector(v, vi64); }

static inline vi64 vi64_from_vf32(vf32 v) { return vi64_from_vf64(vf64_from_vf32(v)); }

static inline vi32 vi32_from_vf64(vf64 v) { return vi32_from_vi64(vi64_from_vf64(v)); }

static inline vi64 vi64_mask_from_vi32(vi32 mask) { return vi64_from_vi32(mask); }

static inline vi32 vi32_mask_from_vi64(vi64 mask) { return vi32_from_vi64(mask); }

static inline vi32 vi32_mask_from_bools(const bool *p, int64_t n) {
  typedef int8_t bytes __attribute__((vector_size(MPIOPT_VECTOR_BYTES / 4)));
  bytes flags = {0};
  memcpy(&flags, p, (size_t)n);
  return -__builtin_convertvector(flags, vi32);
}

/* The bits of as many 16-bit floats as a vf32 has lanes. */
typedef uint16_t vu16 __attribute__((vector_size(MPIOPT_VECTOR_BYTES / 2)));

static inline vu16 vu16_load(const void *p) {
  vu16 v;
  memcpy(&v, p, sizeof v);
  return v;
}

static inline void vu16_store(void *p, vu16 v) { memcpy(p, &v, sizeof v); }

/* The first n lanes from p, and zeros. Nothing past them is read. */
static inline vu16 vu16_load_n(const void *p, int64_t n) {
#if MPIOPT_AVX == 512
  return (vu16)_mm256_maskz_loadu_epi16((__mmask16)((1u << n) - 1), p);
#else
  vu16 v = {0};
  if (n > 0) memcpy(&v, p, (size_t)n * sizeof v[0]);
  return v;
#endif
}

/* Stores the first n lanes. */
static inline void vu16_store_n(void *p, vu16 v, int64_t n) {
#if MPIOPT_AVX == 512
  _mm256_mask_storeu_epi16(p, (__mmask16)((1u << n) - 1), (__m256i)v);
#else
  if (n > 0) memcpy(p, &v, (size_t)n * sizeof v[0]);
#endif
}

/* Stores to an address aligned to a vu16, past the cache where the CPU can. */
static inline void vu16_stream(void *p, vu16 v) {
#if MPIOPT_AVX == 512
  _mm256_stream_si256((__m256i *)p, (__m256i)v);
#elif MPIOPT_AVX == 256
  _mm_stream_si128((__m128i *)p, (__m128i)v);
#else
  vu16_store(p, v);
#endif
}

static inline vf32 vf32_widen_bf16(vu16 bits) {
#if MPIOPT_AVX == 512
  return (vf32)((vu32)_mm512_cvtepu16_epi32((__m256i)bits) << 16);
#elif MPIOPT_AVX == 256
  return (vf32)((vu32)_mm256_cvtepu16_epi32((__m128i)bits) << 16);
#else
  return (vf32)(__builtin_convertvector(bits, vu32) << 16);
#endif
}

/* The nearest bf16, ties to even, in the top of each lane. */
static inline vu32 vf32_nearest_bf16(vf32 v) {
  const vu32 bits = (vu32)v, quiet_nan = bits | 0x400000;
#if MPIOPT_AVX == 512
  const __mmask16 odd = _mm512_test_epi32_mask((__m512i)bits, _mm512_set1_epi32(0x10000));
  const __m512i nearest = _mm512_mask_mov_epi32((__m512i)(bits + 0x7fff), odd, (__m512i)(bits + 0x8000));
  return (vu32)_mm512_mask_mov_epi32(nearest, _mm512_cmp_ps_mask(v, v, _CMP_UNORD_Q), (__m512i)quiet_nan);
#else
  return (vu32)vi32_select((vi32)(v != v), (vi32)quiet_nan, (vi32)(bits + 0x7fff + (bits >> 16 & 1)));
#endif
}

static inline vu16 vf32_narrow_bf16(vf32 v) {
#if MPIOPT_AVX == 512 && defined(__AVX512BF16__)
  enum { subnormal = 0x20 }; /* which the instruction would flush to zero */
  if (__builtin_expect(!_mm512_fpclass_ps_mask(v, subnormal), 1)) return (vu16)_mm512_cvtneps_pbh(v);
#endif
  return __builtin_convertvector(vf32_nearest_bf16(v) >> 16, vu16);
}

static inline vf32 vf32_round_bf16(vf32 v) { return (vf32)(vf32_nearest_bf16(v) & 0xffff0000); }

typedef _Float16 vf16 __attribute__((vector_size(MPIOPT_VECTOR_BYTES / 2)));

static inline vf32 vf32_widen_f16(vu16 bits) {
#if MPIOPT_AVX == 512
  return _mm512_cvtph_ps((__m256i)bits);
#elif MPIOPT_AVX == 256
  return _mm256_cvtph_ps((__m128i)bits);
#else
  return __builtin_convertvector((vf16)bits, vf32);
#endif
}

static inline vu16 vf32_narrow_f16(vf32 v) {
#if MPIOPT_AVX
  return (vu16)MPIOPT_MM(cvtps_ph)(v, _MM_FROUND_TO_NEAREST_INT);
#else
  return (vu16)__builtin_convertvector(v, vf16);
#endif
}

static inline vf32 vf32_round_f16(vf32 v) { return vf32_widen_f16(vf32_narrow_f16(v)); }

static inline vf32 vf32_load_bf16(const uint16_t *p) { return vf32_widen_bf16(vu16_load(p)); }

static inline vf32 vf32_load_bf16_n(const uint16_t *p, int64_t n) { return vf32_widen_bf16(vu16_load_n(p, n)); }

static inline void vf32_store_bf16(uint16_t *p, vf32 v) { vu16_store(p, vf32_narrow_bf16(v)); }

static inline void vf32_store_bf16_n(uint16_t *p, vf32 v, int64_t n) { vu16_store_n(p, vf32_narrow_bf16(v), n); }

static inline void vf32_stream_bf16(uint16_t *p, vf32 v) { vu16_stream(p, vf32_narrow_bf16(v)); }

static inline vf32 vf32_load_f16(const _Float16 *p) { return vf32_widen_f16(vu16_load(p)); }

static inline vf32 vf32_load_f16_n(const _Float16 *p, int64_t n) { return vf32_widen_f16(vu16_load_n(p, n)); }

static inline void vf32_store_f16(_Float16 *p, vf32 v) { vu16_store(p, vf32_narrow_f16(v)); }

static inline void vf32_store_f16_n(_Float16 *p, vf32 v, int64_t n) { vu16_store_n(p, vf32_narrow_f16(v), n); }

static inline void vf32_stream_f16(_Float16 *p, vf32 v) { vu16_stream(p, vf32_narrow_f16(v)); }

#endif
