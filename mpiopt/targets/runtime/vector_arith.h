/* Arithmetic that C has no vector operator for, lane by lane and across lanes. */
#ifndef MPIOPT_VECTOR_ARITH_H
#define MPIOPT_VECTOR_ARITH_H

#include <math.h>
#include "vector.h"

static inline vf32 vf32_abs(vf32 v) { return (vf32)((vi32)v & INT32_MAX); }

static inline vf32 vf32_copysign(vf32 magnitude, vf32 sign) {
  return (vf32)(((vi32)magnitude & INT32_MAX) | ((vi32)sign & INT32_MIN));
}

static inline vf64 vf64_abs(vf64 v) { return (vf64)((vi64)v & INT64_MAX); }

static inline vf64 vf64_copysign(vf64 magnitude, vf64 sign) {
  return (vf64)(((vi64)magnitude & INT64_MAX) | ((vi64)sign & INT64_MIN));
}

static inline vf32 vf32_each(float (*function)(float), vf32 v) {
  for (int i = 0; i < MPIOPT_LANES32; i++) v[i] = function(v[i]);
  return v;
}

static inline vf32 vf32_each_pair(float (*function)(float, float), vf32 a, vf32 b) {
  for (int i = 0; i < MPIOPT_LANES32; i++) a[i] = function(a[i], b[i]);
  return a;
}

static inline vf64 vf64_each(double (*function)(double), vf64 v) {
  for (int i = 0; i < MPIOPT_LANES64; i++) v[i] = function(v[i]);
  return v;
}

static inline vf64 vf64_each_pair(double (*function)(double, double), vf64 a, vf64 b) {
  for (int i = 0; i < MPIOPT_LANES64; i++) a[i] = function(a[i], b[i]);
  return a;
}

static inline vf32 vf32_sqrt(vf32 v) {
#if MPIOPT_AVX
  return MPIOPT_MM(sqrt_ps)(v);
#else
  for (int i = 0; i < MPIOPT_LANES32; i++) v[i] = sqrtf(v[i]);
  return v;
#endif
}

static inline vf64 vf64_sqrt(vf64 v) {
#if MPIOPT_AVX
  return MPIOPT_MM(sqrt_pd)(v);
#else
  for (int i = 0; i < MPIOPT_LANES64; i++) v[i] = sqrt(v[i]);
  return v;
#endif
}

static inline vf32 vf32_floor(vf32 v) {
#if MPIOPT_AVX
  return MPIOPT_MM(floor_ps)(v);
#else
  for (int i = 0; i < MPIOPT_LANES32; i++) v[i] = floorf(v[i]);
  return v;
#endif
}

static inline vf64 vf64_floor(vf64 v) {
#if MPIOPT_AVX
  return MPIOPT_MM(floor_pd)(v);
#else
  for (int i = 0; i < MPIOPT_LANES64; i++) v[i] = floor(v[i]);
  return v;
#endif
}

static inline vf32 vf32_trunc(vf32 v) { return vf32_copysign(vf32_floor(vf32_abs(v)), v); }

/* Ties go away from zero. */
static inline vf32 vf32_round(vf32 v) {
  const vf32 size = vf32_abs(v), whole = vf32_floor(size);
  return vf32_copysign(vf32_select((vi32)(size - whole >= 0.5f), whole + 1, whole), v);
}

/* Adding the least float whose neighbours are whole rounds a smaller one, with ties to even. */
static inline vf32 vf32_roundeven(vf32 v) {
  const vf32 size = vf32_abs(v);
  return vf32_copysign(vf32_select((vi32)(size < 0x1p23f), size + 0x1p23f - 0x1p23f, size), v);
}

static inline vf64 vf64_trunc(vf64 v) { return vf64_copysign(vf64_floor(vf64_abs(v)), v); }

/* Ties go away from zero. */
static inline vf64 vf64_round(vf64 v) {
  const vf64 size = vf64_abs(v), whole = vf64_floor(size);
  return vf64_copysign(vf64_select((vi64)(size - whole >= 0.5), whole + 1, whole), v);
}

/* Adding the least float whose neighbours are whole rounds a smaller one, with ties to even. */
static inline vf64 vf64_roundeven(vf64 v) {
  const vf64 size = vf64_abs(v);
  return vf64_copysign(vf64_select((vi64)(size < 0x1p52), size + 0x1p52 - 0x1p52, size), v);
}

static inline vf32 vf32_ceil(vf32 v) {
#if MPIOPT_AVX
  return MPIOPT_MM(ceil_ps)(v);
#else
  for (int i = 0; i < MPIOPT_LANES32; i++) v[i] = ceilf(v[i]);
  return v;
#endif
}

static inline vf64 vf64_ceil(vf64 v) {
#if MPIOPT_AVX
  return MPIOPT_MM(ceil_pd)(v);
#else
  for (int i = 0; i < MPIOPT_LANES64; i++) v[i] = ceil(v[i]);
  return v;
#endif
}

/* a * b + c, rounded once. */
static inline vf32 vf32_fma(vf32 a, vf32 b, vf32 c) {
#if MPIOPT_AVX
  return MPIOPT_MM(fmadd_ps)(a, b, c);
#else
  for (int i = 0; i < MPIOPT_LANES32; i++) c[i] = fmaf(a[i], b[i], c[i]);
  return c;
#endif
}

/* a * b + c, rounded once. */
static inline vf64 vf64_fma(vf64 a, vf64 b, vf64 c) {
#if MPIOPT_AVX
  return MPIOPT_MM(fmadd_pd)(a, b, c);
#else
  for (int i = 0; i < MPIOPT_LANES64; i++) c[i] = fma(a[i], b[i], c[i]);
  return c;
#endif
}

/* a < b ? a : b, so b if either is NaN. */
static inline vf32 vf32_lesser(vf32 a, vf32 b) {
#if MPIOPT_AVX
  return MPIOPT_MM(min_ps)(a, b);
#else
  return vf32_select((vi32)(a < b), a, b);
#endif
}

/* a < b ? a : b, so b if either is NaN. */
static inline vf64 vf64_lesser(vf64 a, vf64 b) {
#if MPIOPT_AVX
  return MPIOPT_MM(min_pd)(a, b);
#else
  return vf64_select((vi64)(a < b), a, b);
#endif
}

/* a > b ? a : b, so b if either is NaN. */
static inline vf32 vf32_greater(vf32 a, vf32 b) {
#if MPIOPT_AVX
  return MPIOPT_MM(max_ps)(a, b);
#else
  return vf32_select((vi32)(a > b), a, b);
#endif
}

/* a > b ? a : b, so b if either is NaN. */
static inline vf64 vf64_greater(vf64 a, vf64 b) {
#if MPIOPT_AVX
  return MPIOPT_MM(max_pd)(a, b);
#else
  return vf64_select((vi64)(a > b), a, b);
#endif
}

/* NaN wins, and -0 < +0. */
static inline vf32 vf32_minimum(vf32 a, vf32 b) {
  return (vf32)((vi32)vf32_lesser(a, b) | (vi32)vf32_lesser(b, a));
}

/* NaN wins, and -0 < +0. */
static inline vf32 vf32_maximum(vf32 a, vf32 b) {
#if MPIOPT_AVX == 512
  enum { signed_max = 5 };
  return _mm512_mask_range_ps(vf32_splat(NAN), _mm512_cmp_ps_mask(a, b, _CMP_ORD_Q), a, b, signed_max);
#else
  return -vf32_minimum(-a, -b);
#endif
}

/* NaN wins, and -0 < +0. */
static inline vf64 vf64_minimum(vf64 a, vf64 b) {
  return (vf64)((vi64)vf64_lesser(a, b) | (vi64)vf64_lesser(b, a));
}

/* NaN wins, and -0 < +0. */
static inline vf64 vf64_maximum(vf64 a, vf64 b) {
#if MPIOPT_AVX == 512
  enum { signed_max = 5 };
  return _mm512_mask_range_pd(vf64_splat(NAN), _mm512_cmp_pd_mask(a, b, _CMP_ORD_Q), a, b, signed_max);
#else
  return -vf64_minimum(-a, -b);
#endif
}

/* NaN loses. */
static inline vf32 vf32_minnum(vf32 a, vf32 b) { return vf32_select((vi32)(b != b), a, vf32_lesser(a, b)); }

/* NaN loses. */
static inline vf64 vf64_minnum(vf64 a, vf64 b) { return vf64_select((vi64)(b != b), a, vf64_lesser(a, b)); }

/* NaN loses. */
static inline vf32 vf32_maxnum(vf32 a, vf32 b) { return vf32_select((vi32)(b != b), a, vf32_greater(a, b)); }

/* NaN loses. */
static inline vf64 vf64_maxnum(vf64 a, vf64 b) { return vf64_select((vi64)(b != b), a, vf64_greater(a, b)); }

static inline vi32 vi32_mins(vi32 a, vi32 b) { return vi32_select((vi32)(a < b), a, b); }

static inline vi64 vi64_mins(vi64 a, vi64 b) { return vi64_select((vi64)(a < b), a, b); }

static inline vi32 vi32_maxs(vi32 a, vi32 b) { return vi32_select((vi32)(a > b), a, b); }

static inline vi64 vi64_maxs(vi64 a, vi64 b) { return vi64_select((vi64)(a > b), a, b); }

static inline float vf32_reduce_add(vf32 v) {
  for (int k = MPIOPT_LANES32 / 2; k > 0; k /= 2) v += vf32_shift(v, v, k);
  return v[0];
}

static inline double vf64_reduce_add(vf64 v) {
  for (int k = MPIOPT_LANES64 / 2; k > 0; k /= 2) v += vf64_shift(v, v, k);
  return v[0];
}

static inline int32_t vi32_reduce_add(vi32 v) {
  for (int k = MPIOPT_LANES32 / 2; k > 0; k /= 2) v = (vi32)((vu32)v + (vu32)vi32_shift(v, v, k));
  return v[0];
}

static inline int64_t vi64_reduce_add(vi64 v) {
  for (int k = MPIOPT_LANES64 / 2; k > 0; k /= 2) v = (vi64)((vu64)v + (vu64)vi64_shift(v, v, k));
  return v[0];
}

static inline float vf32_reduce_mul(vf32 v) {
  for (int k = MPIOPT_LANES32 / 2; k > 0; k /= 2) v *= vf32_shift(v, v, k);
  return v[0];
}

static inline double vf64_reduce_mul(vf64 v) {
  for (int k = MPIOPT_LANES64 / 2; k > 0; k /= 2) v *= vf64_shift(v, v, k);
  return v[0];
}

static inline int32_t vi32_reduce_mul(vi32 v) {
  for (int k = MPIOPT_LANES32 / 2; k > 0; k /= 2) v = (vi32)((vu32)v * (vu32)vi32_shift(v, v, k));
  return v[0];
}

static inline int64_t vi64_reduce_mul(vi64 v) {
  for (int k = MPIOPT_LANES64 / 2; k > 0; k /= 2) v = (vi64)((vu64)v * (vu64)vi64_shift(v, v, k));
  return v[0];
}

static inline float vf32_reduce_maximum(vf32 v) {
  for (int k = MPIOPT_LANES32 / 2; k > 0; k /= 2) v = vf32_maximum(v, vf32_shift(v, v, k));
  return v[0];
}

static inline double vf64_reduce_maximum(vf64 v) {
  for (int k = MPIOPT_LANES64 / 2; k > 0; k /= 2) v = vf64_maximum(v, vf64_shift(v, v, k));
  return v[0];
}

static inline float vf32_reduce_minimum(vf32 v) {
  for (int k = MPIOPT_LANES32 / 2; k > 0; k /= 2) v = vf32_minimum(v, vf32_shift(v, v, k));
  return v[0];
}

static inline double vf64_reduce_minimum(vf64 v) {
  for (int k = MPIOPT_LANES64 / 2; k > 0; k /= 2) v = vf64_minimum(v, vf64_shift(v, v, k));
  return v[0];
}

static inline float vf32_reduce_maxnum(vf32 v) {
  for (int k = MPIOPT_LANES32 / 2; k > 0; k /= 2) v = vf32_maxnum(v, vf32_shift(v, v, k));
  return v[0];
}

static inline double vf64_reduce_maxnum(vf64 v) {
  for (int k = MPIOPT_LANES64 / 2; k > 0; k /= 2) v = vf64_maxnum(v, vf64_shift(v, v, k));
  return v[0];
}

static inline float vf32_reduce_minnum(vf32 v) {
  for (int k = MPIOPT_LANES32 / 2; k > 0; k /= 2) v = vf32_minnum(v, vf32_shift(v, v, k));
  return v[0];
}

static inline double vf64_reduce_minnum(vf64 v) {
  for (int k = MPIOPT_LANES64 / 2; k > 0; k /= 2) v = vf64_minnum(v, vf64_shift(v, v, k));
  return v[0];
}

static inline int32_t vi32_reduce_maxs(vi32 v) {
  for (int k = MPIOPT_LANES32 / 2; k > 0; k /= 2) v = vi32_maxs(v, vi32_shift(v, v, k));
  return v[0];
}

static inline int64_t vi64_reduce_maxs(vi64 v) {
  for (int k = MPIOPT_LANES64 / 2; k > 0; k /= 2) v = vi64_maxs(v, vi64_shift(v, v, k));
  return v[0];
}

static inline int32_t vi32_reduce_mins(vi32 v) {
  for (int k = MPIOPT_LANES32 / 2; k > 0; k /= 2) v = vi32_mins(v, vi32_shift(v, v, k));
  return v[0];
}

static inline int64_t vi64_reduce_mins(vi64 v) {
  for (int k = MPIOPT_LANES64 / 2; k > 0; k /= 2) v = vi64_mins(v, vi64_shift(v, v, k));
  return v[0];
}

#endif
