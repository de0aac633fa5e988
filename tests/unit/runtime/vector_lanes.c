/* Loads, stores, shuffles, arithmetic and conversions, each against scalar code lane by lane. */
#include "vector_check.h"

#include "vector_arith.h"
#include "vector_convert.h"
#include "vector_narrow.h"

/* Lane i of `vector` is `expected`, for each of the first `lanes`. */
#define LANES(lanes, vector, expected)                                                         \
  do {                                                                                         \
    const __typeof__(vector) got = vector;                                                     \
    for (int i = 0; i < (lanes); i++) CHECK(same(got[i], expected), "lane %d of " #vector, i); \
  } while (0)

#define REDUCES(T, V, kind, v, step)                    \
  do {                                                  \
    T r = v[0];                                         \
    for (int i = 1; i < lanes; i++) r = (T)(step);      \
    CHECK(same(V##_reduce_##kind(v), r), #V " " #kind); \
  } while (0)

#define CHECK_MOVES(T, V, Mask)                                                                    \
  do {                                                                                             \
    enum { lanes = sizeof(V) / sizeof(T) };                                                        \
    T *const end = (T *)guarded_end(4 * sizeof(V)), *const p = end - 2 * lanes - 1;                \
    for (int i = 0; i <= 2 * lanes; i++) p[i] = (T)(i + 1);                                        \
    const V a = V##_load(p), b = V##_load(p + lanes);                                              \
    for (int k = 0; k <= 2; k++) {                                                                 \
      LANES(lanes, V##_shift(a, b, k), p[i + k]);                                                  \
    }                                                                                              \
    LANES(lanes, Mask##_iota(-3), i - 3);                                                          \
    for (int n = 0; n <= lanes; n++) {                                                             \
      LANES(lanes, V##_select(Mask##_first_n(n), a, b), i < n ? a[i] : b[i]);                      \
      V##_store(end - lanes, V##_splat(-7));                                                       \
      V##_store_n(end - n, a, n);                                                                  \
      LANES(lanes, V##_load(end - lanes), i < lanes - n ? -7 : a[i - (lanes - n)]);                \
      LANES(lanes, V##_load_n(end - n, n), i < n ? a[i] : 0);                                      \
      CHECK(mpiopt_lanes_to_align(end - n, sizeof(T), lanes) == n % lanes, "%d before a page", n); \
    }                                                                                              \
    mpiopt_prefetch(end, 64);                                                                      \
    V##_stream(end - lanes, b);                                                                    \
    mpiopt_stream_fence();                                                                         \
    LANES(lanes, V##_load(end - lanes), b[i]);                                                     \
    REDUCES(T, V, add, a, r + a[i]);                                                               \
    const V factors = V##_select((Mask)(a < 6), a, V##_splat(-2));                                 \
    REDUCES(T, V, mul, factors, r * factors[i]);                                                   \
  } while (0)

/* The outer vector ends where the memory does. */
#define CHECK_BETWEEN(T, V)                                        \
  do {                                                             \
    enum { lanes = sizeof(V) / sizeof(T) };                        \
    T *const end = (T *)guarded_end(64 * sizeof(T));               \
    for (int back = 1; back < 10; back++)                          \
      for (int ahead = 1; ahead < 10; ahead++) {                   \
        T *const p = end - lanes - ahead;                          \
        for (int i = -back; i < lanes + ahead; i++) p[i] = (T)i;   \
        LANES(lanes, V##_load_between(p, back, ahead), i);         \
      }                                                            \
    for (int step = 2; step < 4; step++)                           \
      for (int n = 1; n <= lanes; n++) {                           \
        T *const p = end - 1 - (n - 1) * step;                     \
        for (int i = 0; p + i < end; i++) p[i] = (T)(i + 1);       \
        LANES(n, V##_load_every(p, step, n), i * step + 1);        \
      }                                                            \
  } while (0)

static double pick_float(void) {
  static const double values[] = {0, INFINITY, NAN, 1, 1.5, 0.5, 2.5, 0.49999997, 8388609, 0.1, 2.75, 1e-40, 1e-310, 1e30};
  return values[random_bits() % COUNT(values)] * (random_bits() % 2 ? 1 : -1);
}

static double maximum(double a, double b) {
  return isnan(a) || isnan(b) ? NAN : a > b || (a == b && signbit(b)) ? a : b;
}

/* Adding zero hides the sign of a zero, which maxnum and minnum leave open. */
#define CHECK_FLOATS(T, V, f)                                                       \
  do {                                                                              \
    enum { lanes = sizeof(V) / sizeof(T) };                                         \
    V a = {0}, b = {0};                                                             \
    for (int i = 0; i < lanes; i++) a[i] = (T)pick_float(), b[i] = (T)pick_float(); \
    LANES(lanes, V##_splat(a[0]), a[0]);                                            \
    LANES(lanes, V##_maximum(a, b), maximum(a[i], b[i]));                           \
    LANES(lanes, V##_minimum(a, b), -maximum(-a[i], -b[i]));                        \
    LANES(lanes, V##_maxnum(a, b) + 0, fmax(a[i], b[i]) + 0);                       \
    LANES(lanes, V##_minnum(a, b) + 0, fmin(a[i], b[i]) + 0);                       \
    LANES(lanes, V##_abs(a), fabs(a[i]));                                           \
    LANES(lanes, V##_copysign(a, b), copysign(a[i], b[i]));                         \
    LANES(lanes, V##_sqrt(a), sqrt##f(a[i]));                                       \
    LANES(lanes, V##_floor(a), floor(a[i]));                                        \
    LANES(lanes, V##_ceil(a), ceil(a[i]));                                          \
    LANES(lanes, V##_trunc(a), trunc(a[i]));                                        \
    LANES(lanes, V##_round(a), round(a[i]));                                        \
    LANES(lanes, V##_roundeven(a), nearbyint(a[i]));                                \
    LANES(lanes, V##_fma(a, b, a), fma##f(a[i], b[i], a[i]));                       \
    REDUCES(T, V, maximum, a, maximum(r, a[i]));                                    \
    REDUCES(T, V, minimum, a, -maximum(-r, -a[i]));                                 \
    a += 0;                                                                         \
    REDUCES(T, V, maxnum, a, fmax(r, a[i]));                                        \
    REDUCES(T, V, minnum, a, fmin(r, a[i]));                                        \
  } while (0)

#define CHECK_INTEGERS(T, V)                                                          \
  do {                                                                                \
    enum { lanes = sizeof(V) / sizeof(T) };                                           \
    V a = {0}, b = {0};                                                               \
    for (int i = 0; i < lanes; i++) a[i] = (T)random_bits(), b[i] = (T)random_bits(); \
    LANES(lanes, V##_maxs(a, b), a[i] > b[i] ? a[i] : b[i]);                          \
    LANES(lanes, V##_mins(a, b), a[i] < b[i] ? a[i] : b[i]);                          \
    REDUCES(T, V, maxs, a, r > a[i] ? r : a[i]);                                      \
    REDUCES(T, V, mins, a, r < a[i] ? r : a[i]);                                      \
    REDUCES(T, V, add, a, (uint64_t)r + (uint64_t)a[i]);                              \
    REDUCES(T, V, mul, a, (uint64_t)r * (uint64_t)a[i]);                              \
  } while (0)

static void check_conversions(void) {
  enum { all = MPIOPT_LANES32, half = MPIOPT_LANES64 };
  vf32 f = {0};
  vf64 d = {0};
  vi32 w = {0};
  vi64 l = {0};
  for (int i = 0; i < all; i++) w[i] = (int32_t)random_bits(), f[i] = (float)w[i] / 1e5f;
  for (int i = 0; i < half; i++) l[i] = (int64_t)random_bits(), d[i] = (double)l[i] / 1e10;
  LANES(all, vf32_from_vi32(w), (float)w[i]);
  LANES(half, vf32_from_vf64(d), (float)d[i]);
  LANES(half, vf32_from_vi64(l), (float)l[i]);
  LANES(half, vf64_from_vf32(f), f[i]);
  LANES(half, vf64_from_vi32(w), w[i]);
  LANES(half, vf64_from_vi64(l), (double)l[i]);
  LANES(half, vi32_from_vi64(l), (int32_t)l[i]);
  LANES(half, vi64_from_vi32(w), w[i]);
  LANES(all, vi32_from_vf32(f), (int32_t)f[i]);
  LANES(half, vi32_from_vf64(d), (int32_t)d[i]);
  LANES(half, vi64_from_vf32(f), (int64_t)f[i]);
  LANES(half, vi64_from_vf64(d), (int64_t)d[i]);
  LANES(all, vi32_round_i8(w), (int8_t)w[i]);
  LANES(all, vi32_round_i16(w), (int16_t)w[i]);
  char *const end = (char *)guarded_end(sizeof w);
  for (int n = 0; n <= all; n++) {
    vi32_store_i8_n((int8_t *)end - n, w, n);
    LANES(all, vi32_load_i8_n((int8_t *)end - n, n), i < n ? (int8_t)w[i] : 0);
    vi32_store_i16_n((int16_t *)end - n, w, n);
    LANES(all, vi32_load_i16_n((int16_t *)end - n, n), i < n ? (int16_t)w[i] : 0);
  }
  LANES(half, vi64_mask_from_vi32((vi32)(w < 0)), -(w[i] < 0));
  LANES(half, vi32_mask_from_vi64((vi64)(l < 0)), -(l[i] < 0));
}

/* x rounded to `digits` bits, ties to even, in a format with that least step and greatest value. */
static float rounded(float x, int digits, double least_step, double greatest) {
  if (x == 0 || !isfinite(x)) return x;
  const double step = fmax(ldexp(1, ilogbf(x) + 1 - digits), least_step), y = nearbyint(x / step) * step;
  return (float)(fabs(y) > greatest ? y * INFINITY : y);
}

/* Every sign, exponent and leading mantissa, with trailing bits on and beside the ties of both formats. */
#define CHECK_HALF(T, name, ...)                                                                           \
  do {                                                                                                     \
    enum { lanes = MPIOPT_LANES32 };                                                                       \
    static const uint32_t tails[] = {0, 1, 0xfff, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001, 0xffff}; \
    T *const end = (T *)guarded_end(sizeof(vf32));                                                         \
    for (uint32_t head = 0; head < 0x10000; head += lanes)                                                 \
      for (int t = 0; t < COUNT(tails); t++) {                                                             \
        const vf32 v = (vf32)((vu32)vi32_iota((int32_t)head) << 16 | tails[t]), r = vf32_round_##name(v);  \
        const int n = (int)(random_bits() % (lanes + 1));                                                  \
        LANES(lanes, r, rounded(v[i], __VA_ARGS__));                                                       \
        vf32_store_##name##_n(end - n, v, n);                                                              \
        LANES(lanes, vf32_load_##name##_n(end - n, n), i < n ? r[i] : 0);                                  \
        (t % 2 ? vf32_store_##name : vf32_stream_##name)(end - lanes, v);                                  \
        LANES(lanes, vf32_load_##name(end - lanes), r[i]);                                                 \
      }                                                                                                    \
  } while (0)

int main(void) {
  CHECK_MOVES(float, vf32, vi32);
  CHECK_MOVES(double, vf64, vi64);
  CHECK_BETWEEN(float, vf32);
  CHECK_BETWEEN(double, vf64);
  CHECK_MOVES(int32_t, vi32, vi32);
  CHECK_MOVES(int64_t, vi64, vi64);
  for (int turn = 0; turn < 1000; turn++) {
    CHECK_FLOATS(float, vf32, f);
    CHECK_FLOATS(double, vf64, );
    CHECK_INTEGERS(int32_t, vi32);
    CHECK_INTEGERS(int64_t, vi64);
    check_conversions();
  }
  CHECK_HALF(uint16_t, bf16, 8, 0x1p-133, 0x1.fep127);
  CHECK_HALF(_Float16, f16, 11, 0x1p-24, 65504);
}
