/* Row-major cblas_sgemm and cblas_dgemm as plain loops, which refuse what a real BLAS refuses. */
#include <assert.h>

enum { CblasRowMajor = 101, CblasNoTrans = 111, CblasTrans = 112 };

#define MOCK_GEMM(name, T)                                                                                       \
  static inline void name(int order, int ta, int tb, int m, int n, int k, T alpha, const T *a, int lda,          \
                          const T *b, int ldb, T beta, T *c, int ldc) {                                          \
    ta = ta == CblasTrans, tb = tb == CblasTrans;                                                                \
    assert(order == CblasRowMajor && lda >= (ta ? m : k) && ldb >= (tb ? k : n) && ldc >= n);                    \
    for (int i = 0; i < m; i++)                                                                                  \
      for (int j = 0; j < n; j++) {                                                                              \
        T sum = beta == 0 ? 0 : beta * c[i * ldc + j];                                                           \
        for (int p = 0; p < k; p++)                                                                              \
          sum += alpha * a[ta ? p * lda + i : i * lda + p] * b[tb ? j * ldb + p : p * ldb + j];                  \
        c[i * ldc + j] = sum;                                                                                    \
      }                                                                                                          \
  }

MOCK_GEMM(cblas_sgemm, float)
MOCK_GEMM(cblas_dgemm, double)
