// The experiment of Grosser et al., "Polly: polyhedral optimization in LLVM" (IMPACT 2011).
#include "../../benches/kernels/bench.h"

KERNEL kernel(long n, float C[n][n], float A[n][n], float B[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      C[i][j] = 0;
      for (long k = 0; k < n; k++) C[i][j] += A[i][k] * B[k][j];
    }
}

static void run(int n, int unused, int unused_too) {
  void *C = floats(n * n), *A = floats(n * n), *B = floats(n * n);
  TIMED(kernel(n, C, A, B));
  digest("C", C, sizeof(float) * n * n);
}

MAIN(1536, 0, 0)
