/* sin and cos on vectors, within 4 ULP. With r = x - (n - phase) pi, sin(x + phase pi) is sin r or its negative.
   The products with the leading parts of pi are exact up to the limit, so this needs no FMA. Beyond it, libm does. */
#ifndef MPIOPT_VECTOR_TRIG_H
#define MPIOPT_VECTOR_TRIG_H

#include <math.h>
#include "vector.h"
#include "vector_arith.h"
#include "vector_math.h"

#define MPIOPT_LARGEST_ANGLE (1 << 20)

__attribute__((always_inline)) static inline vf32 vf32_sine(vf32 x, double phase, float (*libm)(float)) {
  typedef double wide __attribute__((vector_size(2 * MPIOPT_VECTOR_BYTES)));
  typedef uint64_t wide_bits __attribute__((vector_size(2 * MPIOPT_VECTOR_BYTES)));
  const wide angle = __builtin_convertvector(x, wide);
  const wide rounded = (angle * 0.3183098861837907 + phase) + MPIOPT_ROUNDER64;
  const wide n = (rounded - MPIOPT_ROUNDER64) - phase, rest = (angle - n * 0x1.921fb544p+1) - n * 0x1.0b4611a626331p-33;
  const vf32 r = __builtin_convertvector((wide)((wide_bits)rest ^ (wide_bits)rounded << 63), vf32), z = r * r;
  vf32 p = 2.6057486e-06f * z - 0.00019809589f;
  p = p * z + 0.008333066f;
  p = p * z - 0.1666666f;
  vf32 y = vf32_copysign(p * z * r + r, r);
  if (vi32_any((vi32)(vf32_abs(x) > MPIOPT_LARGEST_ANGLE)))
    for (int i = 0; i < MPIOPT_LANES32; i++)
      if (fabsf(x[i]) > MPIOPT_LARGEST_ANGLE) y[i] = libm(x[i]);
  return y;
}

static inline vf32 vf32_sin(vf32 x) { return vf32_sine(x, 0, sinf); }

static inline vf32 vf32_cos(vf32 x) { return vf32_sine(x, 0.5, cosf); }

__attribute__((always_inline)) static inline vf64 vf64_sine(vf64 x, double phase, double (*libm)(double)) {
  const vf64 rounded = (x * 0.3183098861837907 + phase) + MPIOPT_ROUNDER64, n = (rounded - MPIOPT_ROUNDER64) - phase;
  vf64 r = (x - n * 0x1.921fb544p+1) - n * 0x1.0b4611a6p-33;
  r = (r - n * 0x1.3198a2ep-68) - n * 0x1.b839a252049c1p-103;
  r = (vf64)((vu64)r ^ (vu64)rounded << 63);
  const vf64 z = r * r;
  vf64 p = 2.7211564598099075e-15 * z - 7.642989763561403e-13;
  p = p * z + 1.6058939640814464e-10;
  p = p * z - 2.5052106871532233e-08;
  p = p * z + 2.755731921112367e-06;
  p = p * z - 0.00019841269841209142;
  p = p * z + 0.008333333333333194;
  p = p * z - 0.16666666666666666;
  vf64 y = vf64_copysign(p * z * r + r, r);
  if (vi32_any((vi32)(vf64_abs(x) > MPIOPT_LARGEST_ANGLE)))
    for (int i = 0; i < MPIOPT_LANES64; i++)
      if (fabs(x[i]) > MPIOPT_LARGEST_ANGLE) y[i] = libm(x[i]);
  return y;
}

static inline vf64 vf64_sin(vf64 x) { return vf64_sine(x, 0, sin); }

static inline vf64 vf64_cos(vf64 x) { return vf64_sine(x, 0.5, cos); }

#endif
