// B = alpha A' B in place, where A is lower triangular with a unit diagonal.
#include "bench.h"

KERNEL trmm(int m, int n, double alpha, double A[m][m], double B[m][n]) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      for (int k = i + 1; k < m; k++) B[i][j] += A[k][i] * B[k][j];
      B[i][j] *= alpha;
    }
}

static void run(int m, int n, int unused) {
  void *A = doubles(m * m), *B = doubles(m * n);
  TIMED(trmm(m, n, 1.5, A, B));
  DIGEST(B, m * n);
}

MAIN(700, 840, 0)
