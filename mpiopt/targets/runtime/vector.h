/* Vector types as wide as the target allows, and the ways to fill, load, store and shuffle them. */
#ifndef MPIOPT_VECTOR_H
#define MPIOPT_VECTOR_H

#include <stdint.h>
#include <string.h>

/* The widest vector of the target, unless the build chooses a width. */
#ifndef MPIOPT_VECTOR_BYTES
#if defined(__AVX512F__)
#define MPIOPT_VECTOR_BYTES 64
#elif defined(__AVX__)
#define MPIOPT_VECTOR_BYTES 32
#else
#define MPIOPT_VECTOR_BYTES 16
#endif
#else
#pragma GCC diagnostic ignored "-Wpsabi" /* vectors pass only between static functions */
#endif

#define MPIOPT_LANES32 (MPIOPT_VECTOR_BYTES / 4)

#define MPIOPT_LANES64 (MPIOPT_VECTOR_BYTES / 8)

/* The width in bits of the x86 intrinsics that fit our vectors, or 0 to use portable code. */
#if MPIOPT_VECTOR_BYTES == 64 && defined(__AVX512DQ__) && defined(__AVX512BW__) && defined(__AVX512VL__)
#include <immintrin.h>
#define MPIOPT_AVX 512
#define MPIOPT_MM(name) _mm512_##name
#elif MPIOPT_VECTOR_BYTES == 32 && defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#include <immintrin.h>
#define MPIOPT_AVX 256
#define MPIOPT_MM(name) _mm256_##name
#else
#define MPIOPT_AVX 0
#endif

typedef float vf32 __attribute__((vector_size(MPIOPT_VECTOR_BYTES)));

typedef double vf64 __attribute__((vector_size(MPIOPT_VECTOR_BYTES)));

typedef int32_t vi32 __attribute__((vector_size(MPIOPT_VECTOR_BYTES)));

typedef int64_t vi64 __attribute__((vector_size(MPIOPT_VECTOR_BYTES)));

typedef uint32_t vu32 __attribute__((vector_size(MPIOPT_VECTOR_BYTES)));

typedef uint64_t vu64 __attribute__((vector_size(MPIOPT_VECTOR_BYTES)));

/* Subtracting zero, unlike adding it, keeps -0. */
static inline vf32 vf32_splat(float x) {
  const vf32 zero = {0};
  return x - zero;
}

/* Subtracting zero, unlike adding it, keeps -0. */
static inline vf64 vf64_splat(double x) {
  const vf64 zero = {0};
  return x - zero;
}

static inline vi32 vi32_splat(int32_t x) {
  const vi32 zero = {0};
  return x + zero;
}

static inline vi64 vi64_splat(int64_t x) {
  const vi64 zero = {0};
  return x + zero;
}

static inline vi32 vi32_select(vi32 mask, vi32 a, vi32 b) { return b ^ ((a ^ b) & mask); }

static inline vi64 vi64_select(vi64 mask, vi64 a, vi64 b) { return b ^ ((a ^ b) & mask); }

static inline vf32 vf32_select(vi32 mask, vf32 a, vf32 b) { return (vf32)vi32_select(mask, (vi32)a, (vi32)b); }

static inline vf64 vf64_select(vi64 mask, vf64 a, vf64 b) { return (vf64)vi64_select(mask, (vi64)a, (vi64)b); }

static inline vf32 vf32_load(const float *p) {
  typedef vf32 unaligned __attribute__((aligned(sizeof *p)));
  return *(const unaligned *)p;
}

static inline void vf32_store(float *p, vf32 v) {
  typedef vf32 unaligned __attribute__((aligned(sizeof *p)));
  *(unaligned *)p = v;
}

static inline vf64 vf64_load(const double *p) {
  typedef vf64 unaligned __attribute__((aligned(sizeof *p)));
  return *(const unaligned *)p;
}

static inline void vf64_store(double *p, vf64 v) {
  typedef vf64 unaligned __attribute__((aligned(sizeof *p)));
  *(unaligned *)p = v;
}

static inline vi32 vi32_load(const int32_t *p) {
  typedef vi32 unaligned __attribute__((aligned(sizeof *p)));
  return *(const unaligned *)p;
}

static inline void vi32_store(int32_t *p, vi32 v) {
  typedef vi32 unaligned __attribute__((aligned(sizeof *p)));
  *(unaligned *)p = v;
}

static inline vi64 vi64_load(const int64_t *p) {
  typedef vi64 unaligned __attribute__((aligned(sizeof *p)));
  return *(const unaligned *)p;
}

static inline void vi64_store(int64_t *p, vi64 v) {
  typedef vi64 unaligned __attribute__((aligned(sizeof *p)));
  *(unaligned *)p = v;
}

/* first, first + 1, ... */
static inline vi32 vi32_iota(int32_t first) {
  static const int32_t steps[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return (vi32)((vu32)vi32_load(steps) + (uint32_t)first);
}

/* A mask of the first n lanes. */
static inline vi32 vi32_first_n(int64_t n) { return (vi32)(vi32_iota(0) < (int32_t)n); }

/* first, first + 1, ... */
static inline vi64 vi64_iota(int64_t first) {
  static const int64_t steps[] = {0, 1, 2, 3, 4, 5, 6, 7};
  return (vi64)((vu64)vi64_load(steps) + (uint64_t)first);
}

/* A mask of the first n lanes. */
static inline vi64 vi64_first_n(int64_t n) { return (vi64)(vi64_iota(0) < (int64_t)n); }

/* Whether a mask has any lane set. */
static inline int vi32_any(vi32 mask) {
#if MPIOPT_AVX == 512
  return _mm512_movepi32_mask((__m512i)mask) != 0;
#elif MPIOPT_AVX == 256
  return _mm256_movemask_ps((__m256)mask) != 0;
#else
  int32_t bits = 0;
  for (int lane = 0; lane < MPIOPT_LANES32; lane++) bits |= mask[lane];
  return bits != 0;
#endif
}

/* The first n lanes from p, and zeros. Nothing past them is read. */
static inline vf32 vf32_load_n(const float *p, int64_t n) {
#if MPIOPT_AVX == 512
  return _mm512_maskz_loadu_ps((__mmask16)((1u << n) - 1), p);
#elif MPIOPT_AVX == 256
  return _mm256_maskload_ps(p, (__m256i)vi32_first_n(n));
#else
  vf32 v = {0};
  if (n > 0) memcpy(&v, p, (size_t)n * sizeof *p);
  return v;
#endif
}

/* Stores the first n lanes. */
static inline void vf32_store_n(float *p, vf32 v, int64_t n) {
#if MPIOPT_AVX == 512
  _mm512_mask_storeu_ps(p, (__mmask16)((1u << n) - 1), v);
#elif MPIOPT_AVX == 256
  _mm256_maskstore_ps(p, (__m256i)vi32_first_n(n), v);
#else
  if (n > 0) memcpy(p, &v, (size_t)n * sizeof *p);
#endif
}

/* The first n lanes from p, and zeros. Nothing past them is read. */
static inline vf64 vf64_load_n(const double *p, int64_t n) {
#if MPIOPT_AVX == 512
  return _mm512_maskz_loadu_pd((__mmask8)((1u << n) - 1), p);
#elif MPIOPT_AVX == 256
  return _mm256_maskload_pd(p, (__m256i)vi64_first_n(n));
#else
  vf64 v = {0};
  if (n > 0) memcpy(&v, p, (size_t)n * sizeof *p);
  return v;
#endif
}

/* Stores the first n lanes. */
static inline void vf64_store_n(double *p, vf64 v, int64_t n) {
#if MPIOPT_AVX == 512
  _mm512_mask_storeu_pd(p, (__mmask8)((1u << n) - 1), v);
#elif MPIOPT_AVX == 256
  _mm256_maskstore_pd(p, (__m256i)vi64_first_n(n), v);
#else
  if (n > 0) memcpy(p, &v, (size_t)n * sizeof *p);
#endif
}

static inline vi32 vi32_load_n(const int32_t *p, int64_t n) { return (vi32)vf32_load_n((const float *)p, n); }

static inline void vi32_store_n(int32_t *p, vi32 v, int64_t n) { vf32_store_n((float *)p, (vf32)v, n); }

static inline vi64 vi64_load_n(const int64_t *p, int64_t n) { return (vi64)vf64_load_n((const double *)p, n); }

static inline void vi64_store_n(int64_t *p, vi64 v, int64_t n) { vf64_store_n((double *)p, (vf64)v, n); }

/* n elements that lie `step` apart, and zeros. Nothing past the last is read. */
__attribute__((always_inline)) static inline vf32 vf32_load_every(const float *p, int64_t step, int64_t n) {
#if MPIOPT_AVX == 512
  if (step == 2) {
    const int64_t span = n > 0 ? 2 * n - 1 : 0, first = span < MPIOPT_LANES32 ? span : MPIOPT_LANES32;
    const vf32 low = vf32_load_n(p, first), high = vf32_load_n(p + first, span - first);
    return _mm512_permutex2var_ps(low, (__m512i)(2 * vi32_iota(0)), high);
  }
#endif
  vf32 v = {0};
  for (int64_t i = 0; i < n; i++) v[i] = p[i * step];
  return v;
}

/* n elements that lie `step` apart, and zeros. Nothing past the last is read. */
__attribute__((always_inline)) static inline vf64 vf64_load_every(const double *p, int64_t step, int64_t n) {
#if MPIOPT_AVX == 512
  if (step == 2) {
    const int64_t span = n > 0 ? 2 * n - 1 : 0, first = span < MPIOPT_LANES64 ? span : MPIOPT_LANES64;
    const vf64 low = vf64_load_n(p, first), high = vf64_load_n(p + first, span - first);
    return _mm512_permutex2var_pd(low, (__m512i)(2 * vi64_iota(0)), high);
  }
#endif
  vf64 v = {0};
  for (int64_t i = 0; i < n; i++) v[i] = p[i * step];
  return v;
}

/* Stores to a vector-aligned address, past the cache where the CPU can. */
static inline void vf32_stream(float *p, vf32 v) {
#if MPIOPT_AVX
  MPIOPT_MM(stream_ps)(p, v);
#else
  memcpy(p, &v, sizeof v);
#endif
}

/* Stores to a vector-aligned address, past the cache where the CPU can. */
static inline void vf64_stream(double *p, vf64 v) {
#if MPIOPT_AVX
  MPIOPT_MM(stream_pd)(p, v);
#else
  memcpy(p, &v, sizeof v);
#endif
}

/* Stores to a vector-aligned address, past the cache where the CPU can. */
static inline void vi32_stream(int32_t *p, vi32 v) {
#if MPIOPT_AVX == 512
  _mm512_stream_si512((__m512i *)p, (__m512i)v);
#elif MPIOPT_AVX == 256
  _mm256_stream_si256((__m256i *)p, (__m256i)v);
#else
  vi32_store(p, v);
#endif
}

/* Stores to a vector-aligned address, past the cache where the CPU can. */
static inline void vi64_stream(int64_t *p, vi64 v) {
#if MPIOPT_AVX == 512
  _mm512_stream_si512((__m512i *)p, (__m512i)v);
#elif MPIOPT_AVX == 256
  _mm256_stream_si256((__m256i *)p, (__m256i)v);
#else
  vi64_store(p, v);
#endif
}

/* Makes streamed stores visible before whatever is stored next. */
static inline void mpiopt_stream_fence(void) {
#if MPIOPT_AVX
  _mm_sfence();
#endif
}

/* The address may lie outside any array, so it is computed as an integer. */
__attribute__((always_inline)) static inline void mpiopt_prefetch(const void *p, int64_t byte_offset) {
  __builtin_prefetch((const void *)((uintptr_t)p + (uintptr_t)byte_offset));
}

/* How many elements lie between p and the next multiple of `lanes` elements. */
static inline int64_t mpiopt_lanes_to_align(const void *p, int64_t element_bytes, int64_t lanes) {
  return (int64_t)(-(uintptr_t)p % (uintptr_t)(element_bytes * lanes)) / element_bytes;
}

/* Lanes k.. of a, then the first k of b: one shuffle when k is a constant. */
static inline vf32 vf32_shift(vf32 a, vf32 b, int k) {
#ifdef __clang__
  vf32 v = a;
  for (int i = 0; i < MPIOPT_LANES32; i++) v[i] = (i + k < MPIOPT_LANES32 ? a : b)[(i + k) % MPIOPT_LANES32];
  return v;
#else
  return __builtin_shuffle(a, b, vi32_iota(k));
#endif
}

/* Lanes k.. of a, then the first k of b: one shuffle when k is a constant. */
static inline vf64 vf64_shift(vf64 a, vf64 b, int k) {
#ifdef __clang__
  vf64 v = a;
  for (int i = 0; i < MPIOPT_LANES64; i++) v[i] = (i + k < MPIOPT_LANES64 ? a : b)[(i + k) % MPIOPT_LANES64];
  return v;
#else
  return __builtin_shuffle(a, b, vi64_iota(k));
#endif
}

static inline vi32 vi32_shift(vi32 a, vi32 b, int k) { return (vi32)vf32_shift((vf32)a, (vf32)b, k); }

static inline vi64 vi64_shift(vi64 a, vi64 b, int k) { return (vi64)vf64_shift((vf64)a, (vf64)b, k); }

/* The vector at p, where those `back` elements before it and `ahead` after it are loaded anyway. A load that crosses a
   cache line, as all unaligned ones of 64 bytes do, costs more than picking the lanes from those two. */
__attribute__((always_inline)) static inline vf32 vf32_load_between(const float *p, int back, int ahead) {
#if MPIOPT_AVX == 512
  const vi32 lane = vi32_iota(back), place = vi32_select(lane < 16, lane, lane + (16 - back - ahead));
  if (back + ahead <= 16) return _mm512_permutex2var_ps(vf32_load(p - back), (__m512i)place, vf32_load(p + ahead));
#endif
  return (void)back, (void)ahead, vf32_load(p);
}

/* The same for doubles. */
__attribute__((always_inline)) static inline vf64 vf64_load_between(const double *p, int back, int ahead) {
#if MPIOPT_AVX == 512
  const vi64 lane = vi64_iota(back), place = vi64_select(lane < 8, lane, lane + (8 - back - ahead));
  if (back + ahead <= 8) return _mm512_permutex2var_pd(vf64_load(p - back), (__m512i)place, vf64_load(p + ahead));
#endif
  return (void)back, (void)ahead, vf64_load(p);
}

#endif
