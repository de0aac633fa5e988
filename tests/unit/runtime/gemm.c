/* Matrix products against a plain loop. Elements are small integers, so every order of summation is exact. */
#include "vector_check.h"

#include "gemm_bf16.h"

typedef enum { BY_ROWS, BY_COLUMNS, SPREAD, REVERSED, LAYOUTS } layout;

typedef struct {
  char *data;
  int size;
  int64_t row, col;
} matrix;

static double get(matrix x, int64_t i, int64_t j) {
  const int64_t at = i * x.row + j * x.col;
  if (x.size == 2) return float_from_bits((uint32_t)((uint16_t *)x.data)[at] << 16);
  return x.size == 4 ? ((float *)x.data)[at] : ((double *)x.data)[at];
}

static void set(matrix x, int64_t i, int64_t j, float value) {
  const int64_t at = i * x.row + j * x.col;
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  if (x.size == 2) ((uint16_t *)x.data)[at] = (uint16_t)(bits >> 16);
  else if (x.size == 4) ((float *)x.data)[at] = value;
  else ((double *)x.data)[at] = value;
}

/* A random matrix that ends at a guard page. */
static matrix filled(char *end, int size, int64_t rows, int64_t cols, layout order) {
  const int64_t strides[LAYOUTS][2] = {{cols, 1}, {1, rows}, {2 * cols + 1, 2}, {-cols, 1}};
  matrix x = {end, size, strides[order][0], strides[order][1]};
  if (rows && cols) x.data -= ((rows - 1) * mpiopt_max(x.row, 0) + (cols - 1) * x.col + 1) * size;
  for (int64_t i = 0; i < rows * cols; i++) set(x, i / cols, i % cols, (float)(random_bits() % 15) - 7);
  return x;
}

static char *a_end, *b_end, *c_end, *scratch;

/* The bytes of an element of A and of B. */
static const int TYPES[][2] = {{2, 2}, {4, 4}, {8, 8}, {4, 2}, {2, 4}};

static void check_product(int64_t m, int64_t n, int64_t k, matrix a, matrix b, matrix c, bool accumulate) {
  const int64_t pitch = c.row;
  double *expected = (double *)malloc((size_t)(m * pitch + 1) * sizeof(double));
  for (int64_t i = 0; i < m; i++)
    for (int64_t j = 0; j < pitch; j++) {
      double sum = accumulate || j >= n ? get(c, i, j) : 0;
      for (int64_t p = 0; j < n && p < k; p++) sum += get(a, i, p) * get(b, p, j);
      expected[i * pitch + j] = sum;
    }
#define CALL(name, A, B, C) \
  name(m, n, k, (A *)a.data, a.row, a.col, (B *)b.data, b.row, b.col, (C *)c.data, pitch, accumulate, scratch)
  if (a.size == 2 && b.size == 2) CALL(mpiopt_gemm_bf16, uint16_t, uint16_t, float);
  else if (a.size == 2) CALL(mpiopt_gemm_bf16_f32, uint16_t, float, float);
  else if (b.size == 2) CALL(mpiopt_gemm_f32_bf16, float, uint16_t, float);
  else if (a.size == 4) CALL(mpiopt_gemm_f32, float, float, float);
  else CALL(mpiopt_gemm_f64, double, double, double);
  for (int64_t at = 0; at < m * pitch; at++)
    CHECK(same(get(c, 0, at), expected[at]), "element %d of %d x %d x %d, sizes %d and %d, row strides %d and %d",
          (int)at, (int)m, (int)n, (int)k, a.size, b.size, (int)a.row, (int)b.row);
  free(expected);
}

static void check(const int *sizes, int64_t m, int64_t n, int64_t k, layout a_order, layout b_order, bool accumulate) {
  const matrix a = filled(a_end, sizes[0], m, k, a_order), b = filled(b_end, sizes[1], k, n, b_order);
  const matrix c = filled(c_end, sizes[0] == 8 ? 8 : 4, m, n + (int64_t)(random_bits() % 2) * 3, BY_ROWS);
  if (m > 2 && n > 2 && k > 0) set(a, m - 1, k - 1, INFINITY), set(b, 0, n - 1, NAN), set(c, 0, 0, NAN);
  check_product(m, n, k, a, b, c, accumulate);
}

/* Row i of A and column j of B are scaled by powers of two, so that operands or sums are subnormal but still exact. */
static void check_tiny(int64_t m, int64_t n, int64_t k, layout order, int64_t i, int a_scale, int64_t j, int b_scale) {
  const matrix a = filled(a_end, 2, m, k, order), b = filled(b_end, 2, k, n, order);
  for (int64_t p = 0; p < k; p++) {
    set(a, i, p, (float)ldexp(get(a, i, p), a_scale));
    set(b, p, j, (float)ldexp(get(b, p, j), b_scale));
  }
  const matrix c = filled(c_end, 4, m, n, BY_ROWS);
  for (int64_t at = 0; at < m * n; at++) set(c, 0, at, at / n == i || at % n == j ? 0 : 1);
  check_product(m, n, k, a, b, c, true);
}

int main(void) {
  static const int shapes[][3] = {{0, 5, 5},    {5, 0, 5},    {5, 5, 0},   {1, 1, 1},     {1, 70, 33}, {50, 1, 33},
                                  {12, 64, 16}, {13, 127, 1}, {7, 83, 37}, {3, 270, 530}, {1300, 3, 9}};
  a_end = guarded_end(1 << 23), b_end = guarded_end(1 << 22), c_end = guarded_end(1 << 22);
  scratch = guarded_end(MPIOPT_GEMM_SCRATCH) - MPIOPT_GEMM_SCRATCH;
  for (int t = 0; t < COUNT(TYPES); t++) {
    for (int s = 0; s < COUNT(shapes); s++)
      for (int order = 0; order < LAYOUTS; order++)
        check(TYPES[t], shapes[s][0], shapes[s][1], shapes[s][2], (layout)order, (layout)order, (order + s) % 2);
    for (int n = 1; n <= 130; n++)
      check(TYPES[t], 1 + n % 13, n, 1 + n % 19, (layout)(n % LAYOUTS), (layout)(n / LAYOUTS % LAYOUTS), n % 3);
  }
  check(TYPES[0], 2, 270, 1061, BY_ROWS, BY_COLUMNS, false);
#if defined(__OPTIMIZE__) && MPIOPT_VECTOR_BYTES == 64 /* too slow in the other builds */
  check(TYPES[2], MPIOPT_A_BLOCK_ROWS + 1, 257, 256, BY_COLUMNS, BY_ROWS, false); /* fills all of the scratch */
#endif
  for (int order = 0; order < LAYOUTS; order++) {
    check_tiny(110, 20, 6, (layout)order, 50, -130, 3, 0);
    check_tiny(110, 20, 6, (layout)order, 0, 0, 19, -130);
    check_tiny(7, 20, 2, (layout)order, 6, -64, 19, -64);
    check_tiny(7, 20, 40, (layout)order, 6, -56, 19, -56);
  }
  check_tiny(2, 530, 1024, BY_ROWS, 1, 0, 300, -130); /* in the second of three blocks of B */
}
