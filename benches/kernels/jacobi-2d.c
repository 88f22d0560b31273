// A five-point average, back and forth between two arrays.
#include "bench.h"

KERNEL jacobi(int n, int steps, double A[n][n], double B[n][n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) B[i][j] = 0.2 * (A[i][j] + A[i][j - 1] + A[i][j + 1] + A[i + 1][j] + A[i - 1][j]);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) A[i][j] = 0.2 * (B[i][j] + B[i][j - 1] + B[i][j + 1] + B[i + 1][j] + B[i - 1][j]);
  }
}

static void run(int n, int steps, int unused) {
  void *A = doubles(n * n), *B = doubles(n * n);
  TIMED(jacobi(n, steps, A, B));
  DIGEST(A, n * n), DIGEST(B, n * n);
}

MAIN(1300, 200, 0)
