/* The scalar ops of arith and math that no C operator gives. Narrow integers are passed extended to 64 bits. */
#ifndef MPIOPT_SCALAR_H
#define MPIOPT_SCALAR_H

#include <math.h>
#include <stdint.h>
#include <string.h>

/* Wraps on overflow. */
static inline int32_t mpiopt_add32(int32_t a, int32_t b) { return (int32_t)((uint32_t)a + (uint32_t)b); }

/* Wraps on overflow. */
static inline int32_t mpiopt_sub32(int32_t a, int32_t b) { return (int32_t)((uint32_t)a - (uint32_t)b); }

/* Wraps on overflow. */
static inline int32_t mpiopt_mul32(int32_t a, int32_t b) { return (int32_t)((uint32_t)a * (uint32_t)b); }

/* Wraps on overflow. */
static inline int64_t mpiopt_add64(int64_t a, int64_t b) { return (int64_t)((uint64_t)a + (uint64_t)b); }

/* Wraps on overflow. */
static inline int64_t mpiopt_sub64(int64_t a, int64_t b) { return (int64_t)((uint64_t)a - (uint64_t)b); }

/* Wraps on overflow. */
static inline int64_t mpiopt_mul64(int64_t a, int64_t b) { return (int64_t)((uint64_t)a * (uint64_t)b); }

/* The low `bits` bits of x, as a signed number. */
static inline int64_t mpiopt_sign_extend(uint64_t x, int bits) { return (int64_t)(x << (64 - bits)) >> (64 - bits); }

/* The most negative number is its own absolute value. */
static inline int64_t mpiopt_abs(int64_t x) { return x < 0 ? mpiopt_sub64(0, x) : x; }

static inline uint64_t mpiopt_minu(uint64_t a, uint64_t b) { return a < b ? a : b; }

static inline uint64_t mpiopt_maxu(uint64_t a, uint64_t b) { return a > b ? a : b; }

/* C's %, but defined for the most negative number and -1. */
static inline int64_t mpiopt_remainder(int64_t a, int64_t b) { return b == -1 ? 0 : a % b; }

/* Rounds down, for a divisor of either sign. */
static inline int64_t mpiopt_divide_down(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }

/* Rounds up, for a divisor of either sign. */
static inline int64_t mpiopt_divide_up(int64_t a, int64_t b) { return a / b + (a % b != 0 && (a < 0) == (b < 0)); }

static inline uint64_t mpiopt_divide_up_unsigned(uint64_t a, uint64_t b) { return a / b + (a % b != 0); }

/* The signed 128-bit product from bit `shift` up. */
static inline int64_t mpiopt_high_product(int64_t a, int64_t b, int shift) {
  return (int64_t)(__extension__(__int128) a * b >> shift);
}

/* The unsigned 128-bit product from bit `shift` up. */
static inline uint64_t mpiopt_high_product_unsigned(uint64_t a, uint64_t b, int shift) {
  return (uint64_t)(__extension__(unsigned __int128) a * b >> shift);
}

/* Wraps on overflow. A negative exponent gives the reciprocal, rounded toward zero. */
static inline int64_t mpiopt_ipow(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  int64_t power = 1;
  for (uint64_t rest = (uint64_t)exponent; rest != 0; rest >>= 1, base = mpiopt_mul64(base, base))
    if (rest & 1) power = mpiopt_mul64(power, base);
  return power;
}

static inline int64_t mpiopt_leading_zeros(uint64_t x, int bits) { return x ? __builtin_clzll(x) - 64 + bits : bits; }

static inline int64_t mpiopt_trailing_zeros(uint64_t x, int bits) { return x ? __builtin_ctzll(x) : bits; }

static inline uint64_t mpiopt_count_ones(uint64_t x) { return (uint64_t)__builtin_popcountll(x); }

/* Rounds toward zero. Out of range, where a C cast is undefined, the result is 0. */
static inline int64_t mpiopt_truncate(double x) { return x >= -0x1p63 && x < 0x1p63 ? (int64_t)x : 0; }

/* Rounds toward zero. Out of range, where a C cast is undefined, the result is 0. */
static inline uint64_t mpiopt_truncate_unsigned(double x) { return x > -1 && x < 0x1p64 ? (uint64_t)x : 0; }

/* The sign comes from the exponent as an integer: as a double, a large one is always even. */
static inline double mpiopt_powi(double base, int64_t exponent) {
  double power = pow(fabs(base), (double)exponent);
  return exponent & 1 ? copysign(power, base) : power;
}

/* NaN wins, and -0 < +0. */
static inline float mpiopt_minimumf(float a, float b) { return isnan(a) || a < b || (a == b && signbit(a)) ? a : b; }

/* NaN wins, and -0 < +0. */
static inline float mpiopt_maximumf(float a, float b) { return isnan(a) || a > b || (a == b && signbit(b)) ? a : b; }

/* NaN wins, and -0 < +0. */
static inline double mpiopt_minimum(double a, double b) { return isnan(a) || a < b || (a == b && signbit(a)) ? a : b; }

/* NaN wins, and -0 < +0. */
static inline double mpiopt_maximum(double a, double b) { return isnan(a) || a > b || (a == b && signbit(b)) ? a : b; }

/* NaN loses. */
static inline float mpiopt_minnumf(float a, float b) { return isnan(b) || a < b ? a : b; }

/* NaN loses. */
static inline float mpiopt_maxnumf(float a, float b) { return isnan(b) || a > b ? a : b; }

/* NaN loses. */
static inline double mpiopt_minnum(double a, double b) { return isnan(b) || a < b ? a : b; }

/* NaN loses. */
static inline double mpiopt_maxnum(double a, double b) { return isnan(b) || a > b ? a : b; }

/* Defines a function that reads the bits of one type as another. */
#define MPIOPT_BITCAST(name, From, To) \
  static inline To name(From from) {   \
    To to;                             \
    memcpy(&to, &from, sizeof to);     \
    return to;                         \
  }

MPIOPT_BITCAST(f32_to_bits, float, uint32_t)

MPIOPT_BITCAST(f32_from_bits, uint32_t, float)

MPIOPT_BITCAST(f64_to_bits, double, uint64_t)

MPIOPT_BITCAST(f64_from_bits, uint64_t, double)

#endif
