// A rank-two update of A, then x += beta A' y + z, then w += alpha A x.
#include "bench.h"

KERNEL gemver(int n, double alpha, double beta, double A[n][n], double u1[n], double v1[n], double u2[n], double v2[n],
              double w[n], double x[n], double y[n], double z[n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) A[i][j] += u1[i] * v1[j] + u2[i] * v2[j];
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) x[i] += beta * A[j][i] * y[j];
  for (int i = 0; i < n; i++) x[i] += z[i];
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) w[i] += alpha * A[i][j] * x[j];
}

static void run(int n, int unused, int also_unused) {
  void *A = doubles(n * n), *u1 = doubles(n), *v1 = doubles(n), *u2 = doubles(n), *v2 = doubles(n);
  void *w = doubles(n), *x = doubles(n), *y = doubles(n), *z = doubles(n);
  TIMED(gemver(n, 1.5, 1.2, A, u1, v1, u2, v2, w, x, y, z));
  DIGEST(w, n), DIGEST(x, n), DIGEST(A, n * n);
}

MAIN(2000, 0, 0)
