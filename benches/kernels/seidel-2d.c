// A nine-point average in place, in the order of Gauss and Seidel.
#include "bench.h"

KERNEL seidel(int n, int steps, double A[n][n]) {
  for (int t = 0; t < steps; t++)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        A[i][j] = (A[i - 1][j - 1] + A[i - 1][j] + A[i - 1][j + 1] + A[i][j - 1] + A[i][j] + A[i][j + 1] +
                   A[i + 1][j - 1] + A[i + 1][j] + A[i + 1][j + 1]) / 9.0;
}

static void run(int n, int steps, int unused) {
  void *A = doubles(n * n);
  TIMED(seidel(n, steps, A));
  DIGEST(A, n * n);
}

MAIN(2000, 20, 0)
