// FLAGS: -D_GNU_SOURCE
// Lanes beyond a border, and those that a test switches off, raise no floating-point exception.
// SAME:
// CHECK-NOT: : 0 optimized
// SAME: -fno-math-errno
// RUN: %cc -O3 -DBRAIN -D_GNU_SOURCE %load -mllvm -hedra-always -c %s
#include "../harness.h"
#include <fenv.h>

#define BY_COLUMNS for (int j = 0; j < m; j++) for (int i = 0; i < n; i++)

KERNEL ratios(int n, int m, double a[n][m], const double b[n][m]) { BY_COLUMNS a[i][j] = 1 / sqrt(b[i][j] + a[i][j] / b[i][j]); }

KERNEL tested(int n, int m, double a[n][m], double c[n][m], const double b[n][m]) {
  BY_COLUMNS if (b[i][j] != 0) {
    double inverse = 1 / b[i][j];
    a[i][j] *= inverse, c[i][j] += inverse;
  }
}

KERNEL chosen(int n, int m, double a[n][m], const double b[n][m]) {
  BY_COLUMNS {
    double x = a[i][j], y = b[i][j];
    a[i][j] = y != 0 ? x / y : x;
  }
}

// LLVM knows that this `log` cannot fail, and makes an intrinsic of it.
KERNEL entropy(int n, int m, double a[n][m], const double b[n][m]) { BY_COLUMNS if (b[i][j] > 0) a[i][j] = sqrt(b[i][j]) - log(b[i][j]); }

KERNEL limited(int n, int m, int level[n][m], const double b[n][m]) { BY_COLUMNS if (b[i][j] < 1e6) level[i][j] = b[i][j] * b[i][j] * 100; }

#define GUARDED(name, T) KERNEL name(int n, int m, T a[n][m], const double b[n][m]) { BY_COLUMNS if (b[i][j] != 0) a[i][j] = 3 / (T)b[i][j]; }
GUARDED(extended, long double)
GUARDED(half, _Float16)
#ifdef BRAIN
GUARDED(brain, __bf16)
#endif

static void run(int n, int m, int unused) {
  double *a = doubles(n * m), *c = doubles(n * m), *zeros = doubles(n * m), *fills = doubles(n * m), *any = calloc(n * m, 16);
  for (volatile int at = 0; at < n * m; at++) zeros[at] = at % 3 ? 1 + zeros[at] : 0, fills[at] = at % 4 ? fills[at] : 1e300;
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  ratios(n, m, (void *)a, (void *)c), tested(n, m, (void *)a, (void *)c, (void *)zeros);
  // With one column, LLVM vectorizes this itself, and traps.
  if (m > 1) chosen(n, m, (void *)a, (void *)zeros);
  entropy(n, m, (void *)c, (void *)zeros), DIGEST(a, n * m), DIGEST(c, n * m);
  limited(n, m, (void *)a, (void *)fills), DIGEST(a, n * m);
  extended(n, m, (void *)any, (void *)zeros), half(n, m, (void *)any, (void *)zeros), DIGEST(any, 2 * n * m);
}

MAIN(0, 0, 0)
