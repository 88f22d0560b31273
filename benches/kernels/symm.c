// C = alpha A B + beta C, where only the lower triangle of the symmetric A is stored.
#include "bench.h"

KERNEL symm(int m, int n, double alpha, double beta, double C[m][n], double A[m][m], double B[m][n]) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      double below = 0;
      for (int k = 0; k < i; k++) {
        C[k][j] += alpha * B[i][j] * A[i][k];
        below += B[k][j] * A[i][k];
      }
      C[i][j] = beta * C[i][j] + alpha * B[i][j] * A[i][i] + alpha * below;
    }
}

static void run(int m, int n, int unused) {
  void *C = doubles(m * n), *A = doubles(m * m), *B = doubles(m * n);
  TIMED(symm(m, n, 1.5, 1.2, C, A, B));
  DIGEST(C, m * n);
}

MAIN(600, 720, 0)
