// FLAGS: -D_GNU_SOURCE -fno-vectorize -fno-slp-vectorize
// Two floats beside two doubles fill half a register. The other half raises no floating-point exception.
// LLVM's own vectorizers are off, since they do raise one here.
// SAME: -march=x86-64
// CHECK-NOT: : 0 optimized
#include "../harness.h"
#include <fenv.h>

KERNEL inverses(int n, int m, float a[n][m], const double b[n][m]) {
  for (int j = 0; j < m; j++) for (int i = 0; i < n; i++) a[i][j] = 1 / (float)(b[i][j] * b[i][j] + 2);
}

static void run(int n, int m, int unused) {
  double *a = doubles(n * m), *b = doubles(n * m);
  feenableexcept(FE_INVALID | FE_DIVBYZERO);
  inverses(n, m, (void *)a, (void *)b), DIGEST(a, n * m);
}

MAIN(0, 0, 0)
