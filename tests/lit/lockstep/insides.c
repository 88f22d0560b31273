// What a trip may have inside it. Each loop here has an obstacle to a SCoP.
// SAME:
// CHECK-NOT: : 0 optimized
// RUN: %cc -O3 -march=x86-64-v3 %load -Rpass=hedra -fno-caret-diagnostics -c %s
// REQUIRES: test $(uname -m) = x86_64
#include "../harness.h"

KERNEL converge(int n, double *restrict root, int *restrict steps, const double *x) {
  // CHECK: :[[@LINE+1]]:{{.*}} 4 trips at a time in lockstep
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

// The place of `x` comes from data, and could be anywhere.
KERNEL sparse(int rows, int vectors, const int *start, const int *column, const double *x, double *y) {
  // CHECK: :[[@LINE+1]]:{{.*}} neighbouring trips do not meet in memory
  for (int v = 0; v < vectors; v++)
    for (int i = 0; i < rows; i++) {
      double sum = 0;
      for (int p = start[i]; p < start[i + 1]; p++) sum += 1 / (2 + x[column[p] * vectors + v]);
      y[i * vectors + v] = sum;
    }
}

static void run(int n, int m, int unused) {
  double *x = doubles(n), *y = doubles(n + 2), *t = doubles(n * m + n + m), *work = doubles(m), *product = doubles(n * m);
  int *steps = calloc(n, sizeof *steps), *start = calloc(m + 1, sizeof *start), *column = calloc(3 * m, sizeof *column);
  converge(n, y, steps, x), DIGEST(y, n), digest("steps", steps, n * sizeof *steps);
  columns(n, m, t, work), DIGEST(t, n * m), DIGEST(work, m);
  // Here the work array lies within the other.
  columns(n, m, t, t + n / 2), DIGEST(t, n * m + n + m);
  largest(n, x, y, y), DIGEST(y, 2);
  for (volatile int i = 0; i < m; i++) start[i + 1] = start[i] + next_bits() % 4;
  for (volatile int p = 0; p < 3 * m; p++) column[p] = next_bits() % m;
  sparse(m, n, start, column, t, product), DIGEST(product, n * m);
  // Each trip reads what the one before has written.
  sparse(m, n, start, column, t, t + 1), DIGEST(t, n * m + 1);
}
MAIN(0, 0, 0)
