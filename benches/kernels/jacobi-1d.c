// A three-point average, back and forth between two arrays.
#include "bench.h"

KERNEL jacobi(int n, int steps, double A[n], double B[n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++) B[i] = 0.33333 * (A[i - 1] + A[i] + A[i + 1]);
    for (int i = 1; i < n - 1; i++) A[i] = 0.33333 * (B[i - 1] + B[i] + B[i + 1]);
  }
}

static void run(int n, int steps, int unused) {
  void *A = doubles(n), *B = doubles(n);
  TIMED(jacobi(n, steps, A, B));
  DIGEST(A, n), DIGEST(B, n);
}

MAIN(2000, 500, 0)
