// Memory that a trip takes and gives back becomes a buffer of the new code, unless it outlives the trip.
// SAME:
// RUN: %cc -O3 -march=native %load -Rpass=hedra -Rpass-missed=hedra -fno-caret-diagnostics -c %s
#include "../harness.h"

KERNEL on_heap(int steps, int n, int m, double *a) {
  // CHECK: :[[@LINE+1]]:{{.*}} skewed
  for (int t = 0; t < steps; t++) {
    double *next = malloc(sizeof(double) * n * m);
    if (!next) abort();
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < m - 1; j++) next[i * m + j] = 0.3 * (a[(i - 1) * m + j] + a[(i + 1) * m + j] + a[i * m + j - 1]);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < m - 1; j++) a[i * m + j] = 0.9 * next[i * m + j];
    free(next);
  }
}

KERNEL on_stack(int n, int m, double *a) {
  // CHECK: :[[@LINE+1]]:{{.*}} optimized this loop nest: {{.*}}interchanged
  for (int j = 0; j < m; j++) {
    double sums[n];
    sums[0] = a[j];
    for (int i = 1; i < n; i++) sums[i] = 0.5 * sums[i - 1] + a[i * m + j];
    for (int i = 0; i < n; i++) a[i * m + j] = sums[n - 1 - i];
  }
}

KERNEL handed_on(int steps, int n, double *a) {
  double *last = a;
  for (int t = 0; t < steps; t++) {
    // CHECK: :[[@LINE+1]]:{{.*}} `malloc`
    double *next = malloc(sizeof(double) * n);
    for (int i = 0; i < n; i++) next[i] = last[n - 1 - i] + a[i];
    if (t) free(last);
    last = next;
  }
  a[0] = last[n / 2];
  if (steps > 0) free(last);
}

static void run(int n, int m, int steps) {
  double *a = doubles(n * m);
  on_heap(steps, n, m, a), DIGEST(a, n * m);
  on_stack(n, m, a), DIGEST(a, n * m);
  handed_on(steps, n, a), DIGEST(a, n * m);
}

MAIN(0, 0, 0)
