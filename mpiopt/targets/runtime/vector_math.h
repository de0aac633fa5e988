/* exp, expm1, tanh, log, log1p and erf on vectors, within 4 ULP of the exact result for every input.
   The polynomials are near-minimax fits, weighted by their effect on the result. */
#ifndef MPIOPT_VECTOR_MATH_H
#define MPIOPT_VECTOR_MATH_H

#include <float.h>
#include <math.h>
#include "vector.h"
#include "vector_arith.h"

/* Adding this rounds a small float to an integer, which the low bits of the sum then hold. */
#define MPIOPT_ROUNDER32 0x1.8p23f

/* 2^n for a whole n in the range of normal exponents. */
static inline vf32 vf32_power_of_two(vf32 n) { return (vf32)((vu32)(n + (MPIOPT_ROUNDER32 + 127)) << 23); }

/* The whole number nearest to x / ln 2. */
static inline vf32 vf32_octaves(vf32 x) { return (x * 1.442695f + MPIOPT_ROUNDER32) - MPIOPT_ROUNDER32; }

/* x - n ln 2. The first product is exact, so this needs no FMA. */
static inline vf32 vf32_minus_octaves(vf32 x, vf32 n) { return (x - n * 0.693359375f) + n * 2.1219444e-4f; }

/* exp(r) - 1 for |r| <= ln(2) / 2. */
static inline vf32 vf32_expm1_near_zero(vf32 r) {
  vf32 p = 0.00138824172f * r + 0.008366541f;
  p = p * r + 0.0416672f;
  p = p * r + 0.16666543f;
  p = p * r + 0.49999998f;
  return p * (r * r) + r;
}

/* exp(r) for |r| <= ln(2) / 2. */
static inline vf32 vf32_exp_near_zero(vf32 r) {
  vf32 p = 0.0082895228f * r + 0.041898011f;
  p = p * r + 0.16667648f;
  p = p * r + 0.49999149f;
  p = p * r + 0.9999997f;
  return p * r + 1;
}

/* exp(x) = 2^n exp(x - n ln 2). */
static inline vf32 vf32_exp(vf32 x) {
#if MPIOPT_AVX == 512
  /* For a huge or NaN x the remainder is noise, but as long as it is small, n alone decides the result. */
  enum { least_magnitude = 2 };
  const vf32 n = vf32_octaves(x), r = _mm512_range_ps(vf32_minus_octaves(x, n), vf32_splat(0.5f), least_magnitude);
  return _mm512_scalef_ps(vf32_exp_near_zero(r), n);
#else
  /* Scaling in two steps overflows and underflows as exp does. */
  x = vf32_lesser(vf32_splat(105), vf32_greater(vf32_splat(-105), x));
  const vf32 n = vf32_octaves(x), half = (n * 0.5f + MPIOPT_ROUNDER32) - MPIOPT_ROUNDER32;
  return vf32_exp_near_zero(vf32_minus_octaves(x, n)) * vf32_power_of_two(half) * vf32_power_of_two(n - half);
#endif
}

/* tanh |x| = e / (e + 2) with e = exp(2 |x|) - 1, which does not cancel near zero. */
static inline vf32 vf32_tanh(vf32 x) {
  const vf32 y = 2 * vf32_lesser(vf32_splat(10), vf32_abs(x)), n = vf32_octaves(y), scale = vf32_power_of_two(n);
  const vf32 e = scale * vf32_expm1_near_zero(vf32_minus_octaves(y, n)) + (scale - 1);
  return vf32_copysign(e / (e + 2), x);
}

/* With x = 2^n (1 + f) and 1 + f within a factor sqrt(2) of 1, log x = n ln 2 + 2 atanh(f / (2 + f)). */
static inline vf32 vf32_log(vf32 x) {
  const vi32 subnormal = (vi32)(x < FLT_MIN);
  const vu32 bits = (vu32)vf32_select(subnormal, x * 0x1p23f, x), rounder = (vu32)vf32_splat(MPIOPT_ROUNDER32);
  const vu32 exponent = (vu32)((vi32)(bits - (vu32)vf32_splat(0.70710677f)) >> 23);
  const vf32 n = (vf32)(rounder + exponent - (vu32)(subnormal & 23)) - MPIOPT_ROUNDER32;
  const vf32 f = (vf32)(bits - (exponent << 23)) - 1, s = f / (2 + f), z = s * s;
  vf32 p = 0.2987204f * z + 0.3997753f;
  p = p * z + 0.66666776f;
  const vf32 result = vf32_minus_octaves(f - s * (f - z * p), -n);
  const vf32 not_zero = vf32_select((vi32)(x < 0), vf32_splat(NAN), x);
  const vf32 special = vf32_select((vi32)(x == 0), vf32_splat(-INFINITY), not_zero);
  return vf32_select((vi32)(x > 0) & (vi32)(x < (float)INFINITY), result, special);
}

/* 2^n (exp(r) - 1) + (2^n - 1), which does not cancel near zero. Far from zero, the 1 is lost anyway. */
static inline vf32 vf32_expm1(vf32 x) {
  const vf32 y = vf32_lesser(vf32_splat(20), vf32_greater(vf32_splat(-20), x)), n = vf32_octaves(y);
  const vf32 scale = vf32_power_of_two(n), near = scale * vf32_expm1_near_zero(vf32_minus_octaves(y, n)) + (scale - 1);
  return vf32_select((vi32)(x < 20), vf32_copysign(near, x), vf32_exp(x));
}

/* The logarithm of the rounded 1 + x, and the first-order term of what the rounding lost. */
static inline vf32 vf32_log1p(vf32 x) {
  const vf32 sum = x + 1, lost = (x - (sum - 1)) / sum;
  return vf32_copysign(vf32_log(sum) + vf32_select((vi32)(vf32_abs(lost) < 1), lost, vf32_splat(0)), x);
}

/* x + x p(x^2) up to |x| = 1, and 1 - exp(q(|x| - 1)) from there. */
static inline vf32 vf32_erf(vf32 x) {
  const vf32 a = vf32_lesser(vf32_splat(4), vf32_abs(x)), z = a * a, t = a - 1;
  vf32 p = 7.887992e-05f * z - 0.0008020505f;
  p = p * z + 0.005189498f;
  p = p * z - 0.026854425f;
  p = p * z + 0.112835997f;
  p = p * z - 0.37612627f;
  p = p * z + 0.12837917f;
  vf32 q = 0.00018565941f * t - 0.00182650175f;
  q = q * t + 0.009891355f;
  q = q * t - 0.041500951f;
  q = q * t - 0.84311828f;
  q = q * t - 2.6389668f;
  q = q * t - 1.84960552f;
  return vf32_copysign(vf32_select((vi32)(a < 1), a * p + a, 1 - vf32_exp(q)), x);
}

/* Adding this rounds a small float to an integer, which the low bits of the sum then hold. */
#define MPIOPT_ROUNDER64 0x1.8p52

/* 2^n for a whole n in the range of normal exponents. */
static inline vf64 vf64_power_of_two(vf64 n) { return (vf64)((vu64)(n + (MPIOPT_ROUNDER64 + 1023)) << 52); }

/* The whole number nearest to x / ln 2. */
static inline vf64 vf64_octaves(vf64 x) { return (x * 1.4426950408889634 + MPIOPT_ROUNDER64) - MPIOPT_ROUNDER64; }

/* x - n ln 2. The first product is exact, so this needs no FMA. */
static inline vf64 vf64_minus_octaves(vf64 x, vf64 n) { return (x - n * 0x1.62e42feep-1) - n * 1.9082149292705877e-10; }

/* exp(r) - 1 for |r| <= ln(2) / 2. */
static inline vf64 vf64_expm1_near_zero(vf64 r) {
  vf64 p = 2.5057658694328526e-08 * r + 2.7626155556493957e-07;
  p = p * r + 2.7557395664976245e-06;
  p = p * r + 2.480150493905081e-05;
  p = p * r + 0.00019841269731818328;
  p = p * r + 0.00138888889318962;
  p = p * r + 0.008333333333383885;
  p = p * r + 0.04166666666657544;
  p = p * r + 0.16666666666666596;
  p = p * r + 0.5000000000000006;
  return p * (r * r) + r;
}

/* exp(r) for |r| <= ln(2) / 2. */
static inline vf64 vf64_exp_near_zero(vf64 r) {
  return vf64_expm1_near_zero(r) + 1;
}

/* exp(x) = 2^n exp(x - n ln 2). */
static inline vf64 vf64_exp(vf64 x) {
#if MPIOPT_AVX == 512
  /* For a huge or NaN x the remainder is noise, but as long as it is small, n alone decides the result. */
  enum { least_magnitude = 2 };
  const vf64 n = vf64_octaves(x), r = _mm512_range_pd(vf64_minus_octaves(x, n), vf64_splat(0.5), least_magnitude);
  return _mm512_scalef_pd(vf64_exp_near_zero(r), n);
#else
  /* Scaling in two steps overflows and underflows as exp does. */
  x = vf64_lesser(vf64_splat(746), vf64_greater(vf64_splat(-746), x));
  const vf64 n = vf64_octaves(x), half = (n * 0.5 + MPIOPT_ROUNDER64) - MPIOPT_ROUNDER64;
  return vf64_exp_near_zero(vf64_minus_octaves(x, n)) * vf64_power_of_two(half) * vf64_power_of_two(n - half);
#endif
}

/* tanh |x| = e / (e + 2) with e = exp(2 |x|) - 1, which does not cancel near zero. */
static inline vf64 vf64_tanh(vf64 x) {
  const vf64 y = 2 * vf64_lesser(vf64_splat(20), vf64_abs(x)), n = vf64_octaves(y), scale = vf64_power_of_two(n);
  const vf64 e = scale * vf64_expm1_near_zero(vf64_minus_octaves(y, n)) + (scale - 1);
  return vf64_copysign(e / (e + 2), x);
}

/* With x = 2^n (1 + f) and 1 + f within a factor sqrt(2) of 1, log x = n ln 2 + 2 atanh(f / (2 + f)). */
static inline vf64 vf64_log(vf64 x) {
  const vi64 subnormal = (vi64)(x < DBL_MIN);
  const vu64 bits = (vu64)vf64_select(subnormal, x * 0x1p52, x), rounder = (vu64)vf64_splat(MPIOPT_ROUNDER64);
  const vu64 exponent = (vu64)((vi64)(bits - (vu64)vf64_splat(0.7071067811865476)) >> 52);
  const vf64 n = (vf64)(rounder + exponent - (vu64)(subnormal & 52)) - MPIOPT_ROUNDER64;
  const vf64 f = (vf64)(bits - (exponent << 52)) - 1, s = f / (2 + f), z = s * s;
  vf64 p = 0.14796158773935347 * z + 0.1531402993008526;
  p = p * z + 0.18183565125534543;
  p = p * z + 0.2222219855780143;
  p = p * z + 0.28571428742539795;
  p = p * z + 0.39999999999413965;
  p = p * z + 0.6666666666666734;
  const vf64 result = vf64_minus_octaves(f - s * (f - z * p), -n);
  const vf64 not_zero = vf64_select((vi64)(x < 0), vf64_splat(NAN), x);
  const vf64 special = vf64_select((vi64)(x == 0), vf64_splat(-INFINITY), not_zero);
  return vf64_select((vi64)(x > 0) & (vi64)(x < (double)INFINITY), result, special);
}

/* 2^n (exp(r) - 1) + (2^n - 1), which does not cancel near zero. Far from zero, the 1 is lost anyway. */
static inline vf64 vf64_expm1(vf64 x) {
  const vf64 y = vf64_lesser(vf64_splat(40), vf64_greater(vf64_splat(-40), x)), n = vf64_octaves(y);
  const vf64 scale = vf64_power_of_two(n), near = scale * vf64_expm1_near_zero(vf64_minus_octaves(y, n)) + (scale - 1);
  return vf64_select((vi64)(x < 40), vf64_copysign(near, x), vf64_exp(x));
}

/* The logarithm of the rounded 1 + x, and the first-order term of what the rounding lost. */
static inline vf64 vf64_log1p(vf64 x) {
  const vf64 sum = x + 1, lost = (x - (sum - 1)) / sum;
  return vf64_copysign(vf64_log(sum) + vf64_select((vi64)(vf64_abs(lost) < 1), lost, vf64_splat(0)), x);
}

/* x + x p(x^2) up to |x| = 1, and 1 - exp(q(|x| - 1)) from there. */
static inline vf64 vf64_erf(vf64 x) {
  const vf64 a = vf64_lesser(vf64_splat(6), vf64_abs(x)), z = a * a, t = a - 1;
  vf64 p = -7.800513731353128e-10 * z + 1.3722603812720237e-08;
  p = p * z - 1.6209087155648765e-07;
  p = p * z + 1.6447505720820923e-06;
  p = p * z - 1.4924743662661853e-05;
  p = p * z + 0.00012055295266668768;
  p = p * z - 0.0008548325987836194;
  p = p * z + 0.005223977607383341;
  p = p * z - 0.026866170643271164;
  p = p * z + 0.1128379167094522;
  p = p * z - 0.3761263890318355;
  p = p * z + 0.12837916709551256;
  vf64 q = -4.8548126242759955e-12 * t + 1.191004233916622e-10;
  q = q * t - 1.3168914917916312e-09;
  q = q * t + 8.506020259839364e-09;
  q = q * t - 3.334302986472974e-08;
  q = q * t + 5.788520721463265e-08;
  q = q * t + 2.0504830304285376e-07;
  q = q * t - 2.132260026172399e-06;
  q = q * t + 9.671692593829857e-06;
  q = q * t - 2.7199198176317104e-05;
  q = q * t + 2.629644226407496e-05;
  q = q * t + 0.0002373163934792454;
  q = q * t - 0.0019779012058239853;
  q = q * t + 0.010033825177582738;
  q = q * t - 0.0415610980249414;
  q = q * t - 0.843107256359419;
  q = q * t - 2.6389675142347757;
  q = q * t - 1.8496055099332482;
  return vf64_copysign(vf64_select((vi64)(a < 1), a * p + a, 1 - vf64_exp(q)), x);
}

#endif
