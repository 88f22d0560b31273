// Solves L x = b for a lower triangular L.
#include "bench.h"

KERNEL trisolv(int n, double L[n][n], double x[n], double b[n]) {
  for (int i = 0; i < n; i++) {
    x[i] = b[i];
    for (int j = 0; j < i; j++) x[i] -= L[i][j] * x[j];
    x[i] /= L[i][i];
  }
}

static void run(int n, int unused, int also_unused) {
  void *L = dominant(n), *x = doubles(n), *b = doubles(n);
  TIMED(trisolv(n, L, x, b));
  DIGEST(x, n);
}

MAIN(2000, 0, 0)
