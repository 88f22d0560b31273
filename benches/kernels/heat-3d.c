// The heat equation on a cube, by explicit steps between two arrays.
#include "bench.h"

#define STEP(X)                                                          \
  (0.125 * (X[i + 1][j][k] - 2.0 * X[i][j][k] + X[i - 1][j][k]) +        \
   0.125 * (X[i][j + 1][k] - 2.0 * X[i][j][k] + X[i][j - 1][k]) +        \
   0.125 * (X[i][j][k + 1] - 2.0 * X[i][j][k] + X[i][j][k - 1]) + X[i][j][k])

KERNEL heat(int n, int steps, double A[n][n][n], double B[n][n][n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        for (int k = 1; k < n - 1; k++) B[i][j][k] = STEP(A);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        for (int k = 1; k < n - 1; k++) A[i][j][k] = STEP(B);
  }
}

static void run(int n, int steps, int unused) {
  void *A = doubles(n * n * n), *B = doubles(n * n * n);
  TIMED(heat(n, steps, A, B));
  DIGEST(A, n * n * n), DIGEST(B, n * n * n);
}

MAIN(120, 200, 0)
