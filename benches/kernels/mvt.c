// A matrix and its transpose, each applied to a vector: x += A u and y += A' v.
#include "bench.h"

KERNEL mvt(int n, double x[n], double y[n], double u[n], double v[n], double A[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) x[i] += A[i][j] * u[j];
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) y[i] += A[j][i] * v[j];
}

static void run(int n, int unused, int also_unused) {
  void *x = doubles(n), *y = doubles(n), *u = doubles(n), *v = doubles(n), *A = doubles(n * n);
  TIMED(mvt(n, x, y, u, v, A));
  DIGEST(x, n), DIGEST(y, n);
}

MAIN(2000, 0, 0)
