/* Matrix products. A block of B is packed to stay in the L2 cache, and a few rows of A sweep over it while a tile of C
   stays in registers. The loops are written once, and a method supplies what depends on the element types. */
#ifndef MPIOPT_GEMM_H
#define MPIOPT_GEMM_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include "gemm_pack.h"
#include "index.h"
#include "vector.h"

/* The bytes of scratch that a product needs: a packed block of B, then one of A. */
#define MPIOPT_GEMM_SCRATCH 2752512

/* The register tile, 6 rows of 4 vectors if there are 32 registers and of 2 if there are 16, and the cache blocks. */
enum {
  MPIOPT_TILE_ROWS = 6,
#if MPIOPT_VECTOR_BYTES == 64 || defined(__aarch64__)
  MPIOPT_TILE_VECTORS = 4,
#else
  MPIOPT_TILE_VECTORS = 2,
#endif
  MPIOPT_PANEL_BYTES = MPIOPT_TILE_VECTORS * MPIOPT_VECTOR_BYTES, /* of one row of a tile */
  MPIOPT_DEPTH_BYTES = 2048,                                      /* of one row of a block of A, at most */
  MPIOPT_B_BLOCK_BYTES = 8192 * MPIOPT_VECTOR_BYTES,
  MPIOPT_A_BLOCK_ROWS = (MPIOPT_GEMM_SCRATCH - MPIOPT_B_BLOCK_BYTES) / (MPIOPT_DEPTH_BYTES + 64),
  MPIOPT_A_STRIP_ROWS = 48 /* whole tiles, and whole vectors for a transposition */
};

/* C (+)= A B, for an m x k matrix A and a k x n matrix B. C's rows are dense and `c_row` bytes apart. */
typedef struct {
  int64_t m, n, k;
  mpiopt_matrix a, b;
  char *c;
  int64_t c_row;
  bool accumulate;
} mpiopt_product;

/* A micro-kernel: does the tile of x whose first row is i and first column is j, from the packed `panel` of B. It is
   one vector wide unless `wide`. Rows past the edge repeat the first row of A, and are not stored. */
typedef void mpiopt_tiler(const mpiopt_product *x, int64_t i, int64_t j, const char *panel, bool wide);

/* The body of a micro-kernel, for elements T in vectors V. `vectors` is a constant. */
#define MPIOPT_GEMM_TILE(T, V, multiply_add, vectors)                                                        \
  do {                                                                                                       \
    enum { lanes = MPIOPT_VECTOR_BYTES / sizeof(T), height = MPIOPT_TILE_ROWS };                             \
    const int64_t rows = x->m - i, cols = x->n - j, depth = x->k, c_row = x->c_row / (int64_t)sizeof(T);     \
    const bool accumulate = x->accumulate, whole = rows >= height && cols >= vectors * lanes;                \
    const T *a[height], *b = (const T *)panel;                                                               \
    T *const c = (T *)x->c + i * c_row + j;                                                                  \
    V sum[height][vectors], edge[height][vectors];                                                           \
    _Pragma("GCC unroll 6") for (int r = 0; r < height; r++) {                                               \
      a[r] = (const T *)mpiopt_submatrix(x->a, r < rows ? i + r : i, 0).data;                                \
      _Pragma("GCC unroll 4") for (int v = 0; v < vectors; v++) sum[r][v] = V##_splat(0);                    \
      for (int at = 0; at <= vectors * MPIOPT_VECTOR_BYTES; at += 64) mpiopt_prefetch(c, r * x->c_row + at); \
    }                                                                                                        \
    for (int64_t p = 0; p < depth; p++, b += MPIOPT_TILE_VECTORS * lanes)                                    \
      _Pragma("GCC unroll 6") for (int r = 0; r < height; r++)                                               \
        _Pragma("GCC unroll 4") for (int v = 0; v < vectors; v++)                                            \
          sum[r][v] = multiply_add(a[r][p], V##_load(b + v * lanes), sum[r][v]);                             \
    _Pragma("GCC unroll 24") for (int t = 0; t < height * vectors; t++) {                                    \
      const int r = t / vectors, v = t % vectors;                                                            \
      if (!whole) edge[r][v] = sum[r][v];                                                                    \
      else if (!accumulate) V##_store(c + r * c_row + v * lanes, sum[r][v]);                                 \
      else V##_store(c + r * c_row + v * lanes, sum[r][v] + V##_load(c + r * c_row + v * lanes));            \
    }                                                                                                        \
    const int64_t ragged = whole ? 0 : mpiopt_min(rows, height) * vectors;                                   \
    _Pragma("GCC unroll 1") for (int t = 0; t < ragged; t++) {                                               \
      const int64_t r = t / vectors, v = t % vectors, n = mpiopt_min(lanes, cols - v * lanes);               \
      T *const out = c + r * c_row + v * lanes;                                                              \
      V##_store_n(out, accumulate ? edge[r][v] + V##_load_n(out, n) : edge[r][v], n);                        \
    }                                                                                                        \
  } while (0)

/* Fused or not, as the C compiler's flags say. */
#define MPIOPT_MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))

/* Inlined into the loops around it, a micro-kernel loses registers to them, and a third of its speed. */
#ifdef __clang__
#define MPIOPT_ONE_COPY __attribute__((noinline, unused))
#else
#define MPIOPT_ONE_COPY __attribute__((noinline, noclone, unused))
#endif

MPIOPT_ONE_COPY
static void mpiopt_tile_f32(const mpiopt_product *x, int64_t i, int64_t j, const char *panel, bool wide) {
  if (wide) MPIOPT_GEMM_TILE(float, vf32, MPIOPT_MULTIPLY_ADD, MPIOPT_TILE_VECTORS);
  else MPIOPT_GEMM_TILE(float, vf32, MPIOPT_MULTIPLY_ADD, 1);
}

MPIOPT_ONE_COPY
static void mpiopt_tile_f64(const mpiopt_product *x, int64_t i, int64_t j, const char *panel, bool wide) {
  if (wide) MPIOPT_GEMM_TILE(double, vf64, MPIOPT_MULTIPLY_ADD, MPIOPT_TILE_VECTORS);
  else MPIOPT_GEMM_TILE(double, vf64, MPIOPT_MULTIPLY_ADD, 1);
}

/* How to multiply one pair of element types. */
typedef struct {
  int64_t size;  /* of a packed element, and of one of C */
  bool converts; /* A must be packed even if its rows are dense */
  mpiopt_packer *pack_a, *pack_b;
  mpiopt_tiler *tile;
  void (*fall_back)(mpiopt_product x, char *scratch); /* takes over where a packer declines */
} mpiopt_method;

/* The part of x that makes m x n of C from row i and column j on. */
static inline mpiopt_product mpiopt_subproduct(const mpiopt_method *how, mpiopt_product x, int64_t i, int64_t j,
                                               int64_t m, int64_t n) {
  x.m = mpiopt_min(m, x.m - i), x.n = mpiopt_min(n, x.n - j);
  x.a = mpiopt_submatrix(x.a, i, 0), x.b = mpiopt_submatrix(x.b, 0, j), x.c += i * x.c_row + j * how->size;
  return x;
}

/* Packs B as panels one tile wide. If it lies by rows, it goes in strips, so that it is read in long runs. */
static inline bool mpiopt_pack_panels(const mpiopt_method *how, const mpiopt_product *x, char *panels) {
  const int64_t width = MPIOPT_PANEL_BYTES / how->size, strip = mpiopt_by_columns(x->b) ? x->k : 8;
  for (int64_t p = 0; p < x->k; p += strip)
    for (int64_t j = 0; j < x->n; j += width) {
      const mpiopt_matrix piece = mpiopt_submatrix(x->b, p, j);
      if (!how->pack_b(panels + j * x->k * how->size + p * MPIOPT_PANEL_BYTES, MPIOPT_PANEL_BYTES, &piece,
                       mpiopt_min(strip, x->k - p), mpiopt_min(width, x->n - j)))
        return false;
    }
  return true;
}

/* Does a product whose A has dense rows, and whose B is packed. */
static inline void mpiopt_gemm_block(const mpiopt_method *how, const mpiopt_product *x, const char *panels) {
  const int64_t size = how->size, width = MPIOPT_PANEL_BYTES / size, lanes = MPIOPT_VECTOR_BYTES / size;
  for (int64_t i = 0; i < x->m; i += MPIOPT_TILE_ROWS) {
    const int64_t ahead = x->k * size / 4 - 64; /* of each of the next rows: the hardware fetches the rest */
    _Pragma("GCC unroll 1") for (int64_t next = i + MPIOPT_TILE_ROWS; next < i + 2 * MPIOPT_TILE_ROWS; next++)
      for (int64_t at = 0; at < ahead; at += 64) mpiopt_prefetch(x->a.data, next * x->a.row + at);
    int64_t j = 0;
    for (; x->n - j > width - lanes; j += width) how->tile(x, i, j, panels + j * x->k * size, true);
    for (int64_t rest = j; rest < x->n; rest += lanes)
      how->tile(x, i, rest, panels + (j * x->k + rest - j) * size, false);
  }
}

/* Does a product that is at most one block deep. If B is one block, it is packed once and A a strip at a time, just
   before its use. Otherwise as much of A as fits is packed once, and meets each block of B. */
static inline void mpiopt_gemm_slab(const mpiopt_method *how, mpiopt_product x, char *scratch) {
  const int64_t block_cols = MPIOPT_B_BLOCK_BYTES / MPIOPT_PANEL_BYTES / x.k * (MPIOPT_PANEL_BYTES / how->size);
  const bool packs_a = how->converts || x.a.col != how->size, keeps_b = x.n <= block_cols;
  const int64_t block_rows = !packs_a ? x.m : keeps_b ? (int64_t)MPIOPT_A_STRIP_ROWS : (int64_t)MPIOPT_A_BLOCK_ROWS;
  char *const packed_a = scratch + MPIOPT_B_BLOCK_BYTES;
  const int64_t pitch = ((x.k * how->size + 63) / 64 | 1) * 64; /* odd in lines, so rows fall in different sets */
  for (int64_t i = 0; i < x.m; i += block_rows)
    for (int64_t j = 0; j < x.n; j += block_cols) {
      mpiopt_product block = mpiopt_subproduct(how, x, i, j, block_rows, block_cols);
      const bool a_ready = !packs_a || j > 0 || how->pack_a(packed_a, pitch, &block.a, block.m, x.k);
      if (!a_ready || !((keeps_b && i > 0) || mpiopt_pack_panels(how, &block, scratch))) {
        how->fall_back(mpiopt_subproduct(how, x, i, j, block.m, x.n), scratch);
        if (i + block.m < x.m) how->fall_back(mpiopt_subproduct(how, x, i + block.m, 0, x.m, x.n), scratch);
        return;
      }
      if (packs_a) block.a.data = packed_a, block.a.row = pitch;
      mpiopt_gemm_block(how, &block, scratch);
    }
}

/* The part of x that sums k terms from the p-th on. */
static inline mpiopt_product mpiopt_terms(mpiopt_product x, int64_t p, int64_t k) {
  x.k = mpiopt_min(k, x.k - p), x.accumulate |= p > 0;
  x.a = mpiopt_submatrix(x.a, 0, p), x.b = mpiopt_submatrix(x.b, p, 0);
  return x;
}

/* One copy serves all of a kernel's products, where gcc would compile one for each method. */
MPIOPT_ONE_COPY static void mpiopt_gemm(const mpiopt_method *how, mpiopt_product x, char *scratch) {
  if (x.m <= 0 || x.n <= 0) return;
  for (int64_t i = 0; x.k <= 0 && !x.accumulate && i < x.m; i++)
    memset(x.c + i * x.c_row, 0, (size_t)(x.n * how->size));
  const int64_t depth = MPIOPT_DEPTH_BYTES / how->size;
  for (int64_t p = 0; p < x.k; p += depth) mpiopt_gemm_slab(how, mpiopt_terms(x, p, depth), scratch);
}

/* The product that the enclosing entry point's arguments describe. */
#define MPIOPT_PRODUCT                                                                                         \
  {m, n, k, mpiopt_strided(a, sizeof *a, a_row, a_col), mpiopt_strided(b, sizeof *b, b_row, b_col), (char *)c, \
   (int64_t)sizeof *c * c_row, accumulate}

#ifdef MPIOPT_BLAS
#include <cblas.h>
/* The leading dimension that describes rows x cols with these strides to BLAS, or 0 if there is none. */
static inline int mpiopt_blas_pitch(int64_t rows, int64_t cols, int64_t row, int64_t col) {
  const int64_t pitch = col == 1 ? row : row == 1 ? col : 0, least = col == 1 ? cols : rows;
  const bool fits = mpiopt_min(rows, cols) > 0 && mpiopt_max(pitch, mpiopt_max(rows, cols)) <= INT32_MAX;
  return fits && pitch >= least ? (int)pitch : 0;
}
/* Hands the enclosing function's product to a CBLAS routine and returns, if the strides allow. */
#define MPIOPT_TRY_BLAS(routine)                                                                                   \
  do {                                                                                                             \
    const int lda = mpiopt_blas_pitch(m, k, a_row, a_col), ldb = mpiopt_blas_pitch(k, n, b_row, b_col);            \
    const int ldc = mpiopt_blas_pitch(m, n, c_row, 1);                                                             \
    if (!lda || !ldb || !ldc) break;                                                                               \
    routine(CblasRowMajor, a_col == 1 ? CblasNoTrans : CblasTrans, b_col == 1 ? CblasNoTrans : CblasTrans, (int)m, \
            (int)n, (int)k, 1, a, lda, b, ldb, accumulate, c, ldc);                                                \
    return;                                                                                                        \
  } while (0)
#else
#define MPIOPT_TRY_BLAS(routine) (void)0
#endif

/* C (+)= A B, with strides in elements. `scratch` is MPIOPT_GEMM_SCRATCH bytes, aligned to 64. */
static inline void mpiopt_gemm_f32(int64_t m, int64_t n, int64_t k, const float *a, int64_t a_row,
                                   int64_t a_col, const float *b, int64_t b_row, int64_t b_col, float *c,
                                   int64_t c_row, bool accumulate, void *scratch) {
  MPIOPT_TRY_BLAS(cblas_sgemm);
  static const mpiopt_method how = {4, false, mpiopt_pack_f32, mpiopt_pack_f32, mpiopt_tile_f32, NULL};
  const mpiopt_product x = MPIOPT_PRODUCT;
  mpiopt_gemm(&how, x, (char *)scratch);
}

/* C (+)= A B, with strides in elements. `scratch` is MPIOPT_GEMM_SCRATCH bytes, aligned to 64. */
static inline void mpiopt_gemm_f64(int64_t m, int64_t n, int64_t k, const double *a, int64_t a_row,
                                   int64_t a_col, const double *b, int64_t b_row, int64_t b_col, double *c,
                                   int64_t c_row, bool accumulate, void *scratch) {
  MPIOPT_TRY_BLAS(cblas_dgemm);
  static const mpiopt_method how = {8, false, mpiopt_pack_f64, mpiopt_pack_f64, mpiopt_tile_f64, NULL};
  const mpiopt_product x = MPIOPT_PRODUCT;
  mpiopt_gemm(&how, x, (char *)scratch);
}

/* C (+)= A B, with strides in elements. `scratch` is MPIOPT_GEMM_SCRATCH bytes, aligned to 64. */
static inline void mpiopt_gemm_f32_bf16(int64_t m, int64_t n, int64_t k, const float *a, int64_t a_row,
                                        int64_t a_col, const uint16_t *b, int64_t b_row, int64_t b_col, float *c,
                                        int64_t c_row, bool accumulate, void *scratch) {
  static const mpiopt_method how = {4, false, mpiopt_pack_f32, mpiopt_pack_bf16, mpiopt_tile_f32, NULL};
  const mpiopt_product x = MPIOPT_PRODUCT;
  mpiopt_gemm(&how, x, (char *)scratch);
}

/* C (+)= A B, with strides in elements. `scratch` is MPIOPT_GEMM_SCRATCH bytes, aligned to 64. */
static inline void mpiopt_gemm_bf16_f32(int64_t m, int64_t n, int64_t k, const uint16_t *a, int64_t a_row,
                                        int64_t a_col, const float *b, int64_t b_row, int64_t b_col, float *c,
                                        int64_t c_row, bool accumulate, void *scratch) {
  static const mpiopt_method how = {4, true, mpiopt_pack_bf16, mpiopt_pack_f32, mpiopt_tile_f32, NULL};
  const mpiopt_product x = MPIOPT_PRODUCT;
  mpiopt_gemm(&how, x, (char *)scratch);
}

#endif
