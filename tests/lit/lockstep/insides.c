// What a trip may have inside it. Each loop here has an obstacle to a SCoP.
// SAME:
// CHECK-NOT: : 0 optimized
// RUN: %cc -O3 -march=x86-64-v3 %load -Rpass=hedra -fno-caret-diagnostics -c %s
// REQUIRES: test $(uname -m) = x86_64
#include "../harness.h"

KERNEL converge(int n, double *restrict root, int *restrict steps, const double *x) {
  // CHECK: :[[@LINE+1]]:{{.*}} 16 trips at a time in lockstep
  for (int i = 0; i < n; i++) {
    double guess = 1 + x[i];
    int step = 0;
    for (; step < 50 && fabs(guess * guess * guess - x[i]) > 1e-12; step++) guess -= (guess * guess * guess - x[i]) / (3 * guess * guess);
    root[i] = guess, steps[i] = step;
  }
}

static __attribute__((noinline)) double damped(double value, double limit) {
  for (int pass = 0; pass < 9 && value > limit; pass++) value = value / (1 + value * value) * 0.9;
  return value;
}

KERNEL columns(int n, int m, double *t, double *work) {
  // CHECK: :[[@LINE+1]]:{{.*}} with the calls inlined and a copy of the work arrays for each
  for (int i = 0; i < n; i++) {
    double carried = 1;
    for (int k = 0; k < m; k++) work[k] = carried = damped(t[k * n + i] + carried, 0.3);
    for (int k = m - 1; k >= 0; k--) t[k * n + i] = carried = (carried + 1) / (work[k] + 2);
  }
}

KERNEL largest(int n, const double *x, const double *y, double *out) {
  double most = 0, where = -1;
  // CHECK: :[[@LINE+1]]:{{.*}} with running values kept in order
  for (int i = 0; i < n; i++) {
    double ratio = (x[i] * x[i] + y[i]) / (y[i] + 1) / (x[i] + 2);
    if (ratio > most) most = ratio, where = i;
  }
  out[0] = most, out[1] = where;
}

static void run(int n, int m, int unused) {
  double *x = doubles(n), *y = doubles(n + 2), *t = doubles(n * m + n + m), *work = doubles(m);
  int *steps = calloc(n, sizeof *steps);
  converge(n, y, steps, x), DIGEST(y, n), digest("steps", steps, n * sizeof *steps);
  columns(n, m, t, work), DIGEST(t, n * m), DIGEST(work, m);
  // Here the work array lies within the other.
  columns(n, m, t, t + n / 2), DIGEST(t, n * m + n + m);
  largest(n, x, y, y), DIGEST(y, 2);
}
MAIN(0, 0, 0)
