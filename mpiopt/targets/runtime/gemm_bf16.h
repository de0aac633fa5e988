/* Products of two bf16 matrices, by the CPU's dot product of pairs where it has one. */
#ifndef MPIOPT_GEMM_BF16_H
#define MPIOPT_GEMM_BF16_H

#include <stdbool.h>
#include <stdint.h>
#include "gemm.h"

/* Widens both operands to f32, which is right for all values. */
static inline void mpiopt_gemm_widened(mpiopt_product x, char *scratch) {
  static const mpiopt_method how = {4, true, mpiopt_pack_bf16, mpiopt_pack_bf16, mpiopt_tile_f32, NULL};
  mpiopt_gemm(&how, x, scratch);
}

#if MPIOPT_AVX == 512 && defined(__AVX512BF16__)
/* The instruction flushes subnormal operands and sums to zero. A bf16 of at least 2^-56 is a multiple of 2^-63, so
   sums of products of such values are multiples of 2^-126, and never subnormal. These are the bits of 2^-56. */
enum { MPIOPT_LEAST_PAIRED = (127 - 56) << 7 };

/* Reads pairs of successive terms. It keeps the greatest of -2 |bits|, which is that of the least non-zero value. */
static inline vi32 mpiopt_read_pairs(mpiopt_walk *walk, const char *from, int64_t n) {
  vi32 pairs;
  if (walk->mate == 2 && walk->step == 4) pairs = (vi32)_mm512_maskz_loadu_epi32((__mmask16)((1u << n) - 1), from);
  else pairs = (vi32)((vu32)mpiopt_read_bf16(walk, from, n) >> 16) | mpiopt_read_bf16(walk, from + walk->mate, n);
  walk->seen = (vi32)_mm512_max_epu16((__m512i)walk->seen, _mm512_mullo_epi16((__m512i)pairs, _mm512_set1_epi16(-2)));
  return pairs;
}

static inline bool mpiopt_pack_pairs(char *to, int64_t pitch, const mpiopt_matrix *x, int64_t rows, int64_t cols) {
  const vi32 seen = mpiopt_pack(4, mpiopt_read_pairs, to, pitch, *x, rows, cols);
  return !_mm512_cmpgt_epu16_mask((__m512i)seen, _mm512_set1_epi16(-2 * MPIOPT_LEAST_PAIRED));
}

/* A pair travels as the bits of a float, so it must not pass through arithmetic. */
static inline vf32 mpiopt_dot_pairs(float a, vf32 b, vf32 sum) {
  return _mm512_dpbf16_ps(sum, (__m512bh)_mm512_set1_ps(a), (__m512bh)b);
}

MPIOPT_ONE_COPY
static void mpiopt_tile_pairs(const mpiopt_product *x, int64_t i, int64_t j, const char *panel, bool wide) {
  if (wide) MPIOPT_GEMM_TILE(float, vf32, mpiopt_dot_pairs, MPIOPT_TILE_VECTORS);
  else MPIOPT_GEMM_TILE(float, vf32, mpiopt_dot_pairs, 1);
}

static inline void mpiopt_gemm_unpaired(mpiopt_product x, char *scratch) {
  x.k *= 2, x.a.col = x.a.mate, x.b.row = x.b.mate, x.a.mate = x.b.mate = 0;
  mpiopt_gemm_widened(x, scratch);
}

/* A last odd term costs another sweep over C, which only a deep product repays. */
static inline void mpiopt_gemm_paired(mpiopt_product x, char *scratch) {
  static const mpiopt_method how = {4, true, mpiopt_pack_pairs, mpiopt_pack_pairs, mpiopt_tile_pairs,
                                    mpiopt_gemm_unpaired};
  const int64_t paired = x.k <= 0 || (x.k % 2 && x.k < 32) ? 0 : x.k / 2 * 2;
  mpiopt_product pairs = x;
  pairs.k = paired / 2, pairs.a.mate = x.a.col, pairs.a.col *= 2, pairs.b.mate = x.b.row, pairs.b.row *= 2;
  if (paired) mpiopt_gemm(&how, pairs, scratch);
  if (!paired) mpiopt_gemm_widened(x, scratch);
  else if (paired < x.k && x.m > 0 && x.n > 0) mpiopt_gemm_widened(mpiopt_terms(x, paired, 1), scratch);
}
#define MPIOPT_GEMM_BF16 mpiopt_gemm_paired
#else
#define MPIOPT_GEMM_BF16 mpiopt_gemm_widened
#endif

/* C (+)= A B, with strides in elements. `scratch` is MPIOPT_GEMM_SCRATCH bytes, aligned to 64. */
static inline void mpiopt_gemm_bf16(int64_t m, int64_t n, int64_t k, const uint16_t *a, int64_t a_row,
                                    int64_t a_col, const uint16_t *b, int64_t b_row, int64_t b_col, float *c,
                                    int64_t c_row, bool accumulate, void *scratch) {
  const mpiopt_product x = MPIOPT_PRODUCT;
  MPIOPT_GEMM_BF16(x, (char *)scratch);
}

#endif
