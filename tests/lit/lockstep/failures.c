// The last call to fail decides `errno`, and a lane raises no exception that its trip does not.
// RUN: %cc -O3 -march=native -D_GNU_SOURCE %s -lm -o plain && ./plain small >wanted
// RUN: %cc -O3 -march=native -D_GNU_SOURCE %load -mllvm -hedra-lockstep-depth=1 -mllvm -hedra-stats %s -lm && ./a.out small 2>&1 >got && cmp wanted got
// CHECK-NOT: : 0 optimized
// CHECK: optimized
// CHECK: optimized
// CHECK: optimized
// CHECK-NOT: : 0 optimized
#include "../harness.h"
#include <errno.h>
#include <fenv.h>

KERNEL both(int n, double *restrict y, const double *x) {
  for (int i = 0; i < n; i++) y[i] = sqrt(x[i] - 0.5) > 0.1 ? 1 : exp(2000 * (0.7 - x[i])) > 3;
}

// One call serves all lanes.
KERNEL shared(int n, double *restrict y, const double *x, double power) {
  for (int i = 0; i < n; i++) {
    double huge = pow(10, power);
    y[i] = sqrt(x[i] - 0.3) < huge;
  }
}

// LLVM divides first and chooses afterwards, until its back end puts the branch back.
KERNEL chosen(int n, int m, double *restrict y, const double *x) {
  for (int i = 0; i < n; i++) {
    double ratio = 1;
    for (int k = 0; k < m; k++) ratio = x[k * n + i] != 0 ? ratio / x[k * n + i] : ratio;
    y[i] = ratio;
  }
}

static void run(int n, int m, int unused) {
  double *x = doubles(n * m), *y = doubles(n);
  for (volatile int count = 1; count <= n; count++) {
    errno = 0, both(count, y, x), printf("%d ", errno);
    errno = 0, shared(count, y, x, 400), printf("%d ", errno);
  }
  for (volatile int at = 0; at < n * m; at++) x[at] = at % 3 ? 1 + x[at] : 0;
  feclearexcept(FE_ALL_EXCEPT), chosen(n, m, y, x);
  printf("%d\n", fetestexcept(FE_DIVBYZERO | FE_INVALID)), DIGEST(y, n);
}
MAIN(0, 0, 0)
