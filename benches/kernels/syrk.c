// The lower triangle of C = alpha A A' + beta C.
#include "bench.h"

KERNEL syrk(int n, int m, double alpha, double beta, double C[n][n], double A[n][m]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      C[i][j] *= beta;
      for (int k = 0; k < m; k++) C[i][j] += alpha * A[i][k] * A[j][k];
    }
}

static void run(int n, int m, int unused) {
  void *C = doubles(n * n), *A = doubles(n * m);
  TIMED(syrk(n, m, 1.5, 1.2, C, A));
  DIGEST(C, n * n);
}

MAIN(1200, 1000, 0)
