// The lower triangle of C = alpha (A B' + B A') + beta C.
#include "bench.h"

KERNEL syr2k(int n, int m, double alpha, double beta, double C[n][n], double A[n][m], double B[n][m]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      C[i][j] *= beta;
      for (int k = 0; k < m; k++) C[i][j] += A[j][k] * alpha * B[i][k] + B[j][k] * alpha * A[i][k];
    }
}

static void run(int n, int m, int unused) {
  void *C = doubles(n * n), *A = doubles(n * m), *B = doubles(n * m);
  TIMED(syr2k(n, m, 1.5, 1.2, C, A, B));
  DIGEST(C, n * n);
}

MAIN(1000, 840, 0)
