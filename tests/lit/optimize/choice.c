// The sizes choose among the original and new code, and every choice gives the same results.
// RUN: %cc -O3 %s -o plain && ./plain >wanted
// RUN: %cc -O3 %load -mllvm -hedra-no-trials -mllvm -hedra-stats %s -o new && ./new >got && cmp wanted got
// CHECK: short_rows: 0 optimized, 40 too small, 0 failed, 40 left to the original

// With trials, the original gets a few turns where it loses, and soon none.
// RUN: %cc -O3 %load -mllvm -hedra-stats -DCALLS=3000 %s -o new && ./new 1
// CHECK: down_columns: {{(2[6-9][0-9][0-9])}} optimized, 0 too small, 0 failed, {{[1-9][0-9]*}} left to the original

// Time must not decide where the flags leave the bits open.
// RUN: %cc -O3 -ffp-contract=fast %load -mllvm -hedra-stats -DCALLS=3000 %s -o new && ./new 1
// CHECK-NOT: left to the original
// CHECK: down_columns: 3000 optimized, 0 too small, 0 failed
// CHECK-NOT: left to the original
#include <stdio.h>
#include <stdlib.h>
#ifndef CALLS
#define CALLS 40
#endif

// The original goes down columns that all fall into one set of the cache.
__attribute__((noinline)) void down_columns(int n, int m, int ld, float *a) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) a[i * ld + j] = 0.5f * a[i * ld + j] + 1;
}

// Checking so many rows takes longer than two products for each.
__attribute__((noinline)) void short_rows(int n, int m, double *y, double **a, const double *x) {
  for (int i = 0; i < n; i++) {
    double sum = 0;
    for (int j = 0; j < m; j++) sum += a[i][j] * x[j];
    y[i] = sum;
  }
}

int main(int argc, char **argv) {
  static float a[32 * 1024];
  static double x[2] = {0.1, 0.7}, y[5000], cells[10000], *rows[5000];
  for (int i = 0; i < 10000; i++) cells[i] = i / 3.0, rows[i / 2] = &cells[i / 2 * 2];
  for (int call = 0; call < CALLS; call++) {
    down_columns(32, 64, 1024, a);
    if (argc == 1) short_rows(3, 2, y, rows, x), short_rows(5000, 2, y, rows, x);
  }
  printf("%a %a\n", a[31 * 1024 + 63], y[4999]);
}
