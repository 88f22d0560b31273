// An LU factorization without pivots, row by row and in place.
#include "bench.h"

KERNEL lu(int n, double A[n][n]) {
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < i; j++) {
      for (int k = 0; k < j; k++) A[i][j] -= A[i][k] * A[k][j];
      A[i][j] /= A[j][j];
    }
    for (int j = i; j < n; j++)
      for (int k = 0; k < i; k++) A[i][j] -= A[i][k] * A[k][j];
  }
}

static void run(int n, int unused, int also_unused) {
  void *A = dominant(n);
  TIMED(lu(n, A));
  DIGEST(A, n * n);
}

MAIN(1200, 0, 0)
