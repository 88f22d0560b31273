// A single loop is split where one statement waits for the trip before and the others can fill vectors.
// SAME:
// RUN: %cc -O3 -march=x86-64-v3 %load -Rpass=hedra -fno-caret-diagnostics -c %s
// REQUIRES: test $(uname -m) = x86_64
#include "../harness.h"

#define MOST(a, b) ((a) > (b) ? (a) : (b))

KERNEL row(int n, const int *up, const int *left, const int *cost, const int *gap, int *best, int *skip, int *extra) {
  // CHECK: :[[@LINE+1]]:{{.*}} vectorized
  for (int p = 1; p < n; p++) {
    best[p] = MOST(up[p - 1] + cost[p], left[p - 1] + gap[p - 1]) + MOST(cost[p - 1], gap[p]);
    skip[p] = MOST(skip[p - 1] - 3, best[p - 1]);
    extra[p] = MOST(up[p] - gap[p], left[p] - cost[p]);
  }
}

KERNEL independent(int n, const int *up, const int *left, const int *cost, const int *gap, int *best, int *extra) {
  // CHECK-NOT: remark
  for (int p = 1; p < n; p++) {
    best[p] = MOST(up[p - 1] + cost[p], left[p - 1] + gap[p - 1]);
    extra[p] = MOST(up[p] - gap[p], left[p] - cost[p]);
  }
}

static void run(int n, int m, int unused) {
  int cells = n * m + 1, *a = malloc(7 * sizeof(int) * cells);
  for (int i = 0; i < 7 * cells; i++) a[i] = next_bits() % 200;
  int *at[] = {a, a + cells, a + 2 * cells, a + 3 * cells, a + 4 * cells, a + 5 * cells, a + 6 * cells};
  row(cells, at[0], at[1], at[2], at[3], at[4], at[5], at[6]);
  row(cells, at[6], at[1], at[2], at[5], at[4], at[5], at[6]);
  independent(cells, at[4], at[5], at[6], at[3], at[0], at[1]);
  digest("a", a, 7 * sizeof(int) * cells);
}

MAIN(0, 0, 0)
