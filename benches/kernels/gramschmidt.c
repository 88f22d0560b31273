// A QR factorization by the modified Gram-Schmidt process.
#include "bench.h"

KERNEL gramschmidt(int m, int n, double A[m][n], double R[n][n], double Q[m][n]) {
  for (int k = 0; k < n; k++) {
    double squares = 0;
    for (int i = 0; i < m; i++) squares += A[i][k] * A[i][k];
    R[k][k] = sqrt(squares);
    for (int i = 0; i < m; i++) Q[i][k] = A[i][k] / R[k][k];
    for (int j = k + 1; j < n; j++) {
      R[k][j] = 0;
      for (int i = 0; i < m; i++) R[k][j] += Q[i][k] * A[i][j];
      for (int i = 0; i < m; i++) A[i][j] -= Q[i][k] * R[k][j];
    }
  }
}

static void run(int m, int n, int unused) {
  if (m < n) m = n;
  void *A = doubles(m * n), *R = doubles(n * n), *Q = doubles(m * n);
  TIMED(gramschmidt(m, n, A, R, Q));
  DIGEST(Q, m * n), DIGEST(R, n * n), DIGEST(A, m * n);
}

MAIN(600, 500, 0)
