// The Cholesky factor of a positive definite matrix, row by row and in place.
#include "bench.h"

KERNEL cholesky(int n, double A[n][n]) {
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < i; j++) {
      for (int k = 0; k < j; k++) A[i][j] -= A[i][k] * A[j][k];
      A[i][j] /= A[j][j];
    }
    for (int k = 0; k < i; k++) A[i][i] -= A[i][k] * A[i][k];
    A[i][i] = sqrt(A[i][i]);
  }
}

static void run(int n, int unused, int also_unused) {
  void *A = dominant(n);
  TIMED(cholesky(n, A));
  DIGEST(A, n * n);
}

MAIN(1600, 0, 0)
