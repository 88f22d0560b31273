// The plain triple loop in `float`, which `peers.c` sets beside cuBLAS.
#include "../kernels/bench.h"

KERNEL product(long n, float c[n][n], float a[n][n], float b[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}

static void run(int n, int unused, int also_unused) {
  void *c = floats(n * n), *a = floats(n * n), *b = floats(n * n);
  TIMED(product(n, c, a, b));
  digest("c", c, sizeof(float) * n * n);
}

MAIN(4096, 0, 0)
