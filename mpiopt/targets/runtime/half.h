/* The 16-bit floats. Both are computed in float and rounded after every op. */
#ifndef MPIOPT_HALF_H
#define MPIOPT_HALF_H

#include "scalar.h"

MPIOPT_BITCAST(f16_to_bits, _Float16, uint16_t)

MPIOPT_BITCAST(f16_from_bits, uint16_t, _Float16)

/* The upper half of a float. */
typedef uint16_t bf16;

static inline float bf16_to_f32(bf16 x) { return f32_from_bits((uint32_t)x << 16); }

/* Rounds to nearest even. A NaN stays one. */
static inline bf16 bf16_from_f32(float x) {
  uint32_t bits = f32_to_bits(x);
  return (bf16)((isnan(x) ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

/* Rounds once: the float on the way is rounded to odd, so it is a tie only if x is. */
static inline bf16 bf16_from_f64(double x) {
  float near = (float)x;
  uint32_t toward_zero = f32_to_bits(near) - (fabs((double)near) > fabs(x));
  return bf16_from_f32(f32_from_bits(toward_zero | ((double)near != x)));
}

/* Rounds once: the bits that a double would lose are gathered into one that it keeps. */
static inline bf16 bf16_from_u64(uint64_t x) {
  return bf16_from_f64((double)(x >> 53 && x & 0x7FF ? (x >> 11 | 1) << 11 : x));
}

static inline bf16 bf16_from_i64(int64_t x) {
  return x < 0 ? (bf16)(bf16_from_u64(0 - (uint64_t)x) | 0x8000) : bf16_from_u64((uint64_t)x);
}

/* Rounds once: the product is exact in a double, and the sum is rounded to odd. */
static inline bf16 bf16_fma(bf16 a, bf16 b, bf16 c) {
  double product = (double)bf16_to_f32(a) * bf16_to_f32(b), addend = bf16_to_f32(c), sum = product + addend;
  double error = fabs(product) > fabs(addend) ? product - sum + addend : addend - sum + product;
  if (islessgreater(error, 0.0)) sum = f64_from_bits((f64_to_bits(sum) - ((error < 0) != (sum < 0))) | 1);
  return bf16_from_f64(sum);
}

#endif
