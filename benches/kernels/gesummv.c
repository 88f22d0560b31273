// The sum of two matrix-vector products: y = alpha A x + beta B x.
#include "bench.h"

KERNEL gesummv(int n, double alpha, double beta, double A[n][n], double B[n][n], double t[n], double x[n], double y[n]) {
  for (int i = 0; i < n; i++) {
    t[i] = 0;
    y[i] = 0;
    for (int j = 0; j < n; j++) {
      t[i] += A[i][j] * x[j];
      y[i] += B[i][j] * x[j];
    }
    y[i] = alpha * t[i] + beta * y[i];
  }
}

static void run(int n, int unused, int also_unused) {
  void *A = doubles(n * n), *B = doubles(n * n), *t = doubles(n), *x = doubles(n), *y = doubles(n);
  TIMED(gesummv(n, 1.5, 1.2, A, B, t, x, y));
  DIGEST(y, n), DIGEST(t, n);
}

MAIN(1300, 0, 0)
