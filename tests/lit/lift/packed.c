// A packed triangle is a matrix like any other, if each column is proved to lie within its row.
// SINCE: 20, since 19 leaves an index that may wrap in the triangle that is walked backwards
// SAME:
// RUN: %cc -O3 -march=native %load -Rpass=hedra -Rpass-missed=hedra -fno-caret-diagnostics -c %s
#include "../harness.h"

#define LOWER(i, j) ((i) * ((i) + 1) / 2 + (j))
#define BY_COLUMNS(i, j) ((i) - 1 + (2 * n - (j)) * ((j) - 1) / 2)

KERNEL factor(int n, double *a) {
  // CHECK: :[[@LINE+1]]:{{.*}} optimized
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < i; j++) {
      for (int k = 0; k < j; k++) a[LOWER(i, j)] -= a[LOWER(i, k)] * a[LOWER(j, k)];
      a[LOWER(i, j)] /= a[LOWER(j, j)];
    }
    for (int k = 0; k < i; k++) a[LOWER(i, i)] -= 1e-3 * a[LOWER(i, k)];
  }
}

KERNEL shrinking(long n, long m, const double *x, double *a) {
  // CHECK: :[[@LINE+1]]:{{.*}} optimized
  for (long j = 1; j <= n; j++)
    for (long i = j; i <= n; i++)
      for (long k = 0; k < m; k++) a[BY_COLUMNS(i, j)] += x[(i - 1) * m + k] * x[(j - 1) * m + k];
}

KERNEL running(int n, int m, const double *x, double *a) {
  // CHECK: :[[@LINE+1]]:{{.*}} optimized
  for (int i = 0, at = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      double sum = 0;
      for (int k = 0; k < m; k++) sum += (x[i * m + k] - x[j * m + k]) * x[j * m + k];
      a[at++] = sum;
    }
}

KERNEL backwards(int n, const double *a, double *b) {
  // CHECK: :[[@LINE+1]]:{{.*}} {{optimized|no other order}}
  for (int i = n - 1; i >= 0; i--)
    for (int j = i - 1; j >= 0; j--) b[j] -= a[LOWER(i, j)] * b[i] / n;
}

KERNEL beyond_rows(int n, int m, double *a) {
  for (int i = 0; i < n; i++)
    // CHECK: :[[@LINE+1]]:{{.*}} not linear
    for (int j = 0; j < m; j++) a[LOWER(i, j)] = a[LOWER(i, j)] * 0.5 + i;
}

static void run(int n, int m, int unused) {
  int cells = LOWER(n, m);
  double *a = doubles(cells), *x = doubles(n * m), *b = doubles(n);
  for (int i = 0; i < n; i++) a[LOWER(i, i)] += n;
  factor(n, a), DIGEST(a, cells);
  shrinking(n, m, x, a), DIGEST(a, cells);
  running(n, m, x, a), DIGEST(a, cells);
  backwards(n, a, b), DIGEST(b, n);
  // These overlap only in the last row.
  backwards(n, a, a + LOWER(n - 1, 0)), DIGEST(a, cells);
  beyond_rows(n, m, a), DIGEST(a, cells);
}

MAIN(0, 0, 0)
