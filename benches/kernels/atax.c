// A matrix and then its transpose applied to a vector: y = A'(A x).
#include "bench.h"

KERNEL atax(int m, int n, double A[m][n], double x[n], double y[n], double t[m]) {
  for (int j = 0; j < n; j++) y[j] = 0;
  for (int i = 0; i < m; i++) {
    t[i] = 0;
    for (int j = 0; j < n; j++) t[i] += A[i][j] * x[j];
    for (int j = 0; j < n; j++) y[j] += A[i][j] * t[i];
  }
}

static void run(int m, int n, int unused) {
  void *A = doubles(m * n), *x = doubles(n), *y = doubles(n), *t = doubles(m);
  TIMED(atax(m, n, A, x, y, t));
  DIGEST(y, n), DIGEST(t, m);
}

MAIN(1900, 2100, 0)
