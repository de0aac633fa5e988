/* The error of each vector function against libm in higher precision. */
#include "vector_check.h"

#include "vector_math.h"
#include "vector_trig.h"

#ifndef SAMPLES
#define SAMPLES 100000
#endif

static const double specials[] = {0, INFINITY, NAN, 1, 0.5, 4, 6, 10, 20, 1e5, 1e7, 1e10, 1e17, 1e30, 1e300,
                                  FLT_MAX, FLT_MIN, FLT_TRUE_MIN, DBL_MAX, DBL_MIN, DBL_TRUE_MIN,
                                  87.4, 88.72, 88.73, 103.9, 104, 708.5, 709.78, 709.79, 745.1, 745.2};

/* Whether to sample where a sine or a cosine nearly vanishes. */
static int near_quarter_turns;

/* The special values with either sign, then in turn any exponent, and ever narrower ranges around 0 and 1. */
static double sample(int64_t i, int min_exponent) {
  if (i < 2 * COUNT(specials)) return i % 2 ? -specials[i / 2] : specials[i / 2];
  if (near_quarter_turns) return (double)(acosl(0) * (i % 2 ? i / 2 : -(int64_t)(random_bits() % 700000)));
  const double unit = (double)(int64_t)random_bits() * 0x1p-63;
  if (i % 4 == 0) return ldexp(unit, (int)(random_bits() % (uint64_t)(-2 * min_exponent)) + min_exponent);
  return ldexp(unit, 10 - (int)(random_bits() % 16)) + (i % 4 == 1);
}

/* Zeros, infinities and NaN must be exact. `rounded` is `exact` in the result's type. */
static double ulp_error(double got, double rounded, long double exact, int digits, int min_exponent) {
  if (same(got, rounded) && (exact == 0 || !isfinite(rounded))) return 0;
  if (exact == 0 || !isfinite(rounded) || !isfinite(got)) return INFINITY;
  const int exponent = (rounded == 0 ? min_exponent : ilogb(rounded)) + 1 - digits;
  return (double)fabsl((got - exact) / ldexp(1, exponent < min_exponent ? min_exponent : exponent));
}

#define MEASURE(function, T, V, reference, digits, min_exponent)                             \
  do {                                                                                       \
    double worst = 0, worst_at = 0;                                                          \
    for (int64_t i = 0; i < SAMPLES;) {                                                      \
      T x[sizeof(V) / sizeof(T)];                                                            \
      for (int lane = 0; lane < COUNT(x); lane++, i++) x[lane] = (T)sample(i, min_exponent); \
      const V y = function(V##_load(x));                                                     \
      for (int lane = 0; lane < COUNT(x); lane++) {                                          \
        const __typeof__(reference(0)) exact = reference(x[lane]);                           \
        const double error = ulp_error(y[lane], (T)exact, exact, digits, min_exponent);      \
        if (error > worst) worst = error, worst_at = x[lane];                                \
      }                                                                                      \
    }                                                                                        \
    printf(#function ": %.2f ULP at %a\n", worst, worst_at);                                 \
    CHECK(worst <= 4, #function " is off by %g ULP at %a", worst, worst_at);                 \
  } while (0)

#define MEASURE_BOTH(name)                           \
  MEASURE(vf32_##name, float, vf32, name, 24, -149); \
  if (LDBL_MANT_DIG > 53) MEASURE(vf64_##name, double, vf64, name##l, 53, -1074)

int main(void) {
  MEASURE_BOTH(exp);
  MEASURE_BOTH(tanh);
  MEASURE_BOTH(log);
  MEASURE_BOTH(erf);
  MEASURE_BOTH(expm1);
  MEASURE_BOTH(log1p);
  for (near_quarter_turns = 0; near_quarter_turns < 2; near_quarter_turns++) {
    MEASURE_BOTH(sin);
    MEASURE_BOTH(cos);
  }
}
