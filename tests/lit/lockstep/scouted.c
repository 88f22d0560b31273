// A dry run tells whether a load that data places reaches what the loop writes.
// RUN: %cc -O3 -march=native %s -lm -o plain && ./plain small >wanted
// RUN: %cc -O3 -march=native %load -mllvm -hedra-lockstep-depth=1 -mllvm -hedra-stats -mllvm -hedra-only=sparse %s -lm && ./a.out small 2>&1 >got && cmp wanted got
// CHECK: {{[1-9][0-9]*}} optimized, 0 too small, {{[1-9]}} failed (neighbouring trips may meet in memory)
#include "../harness.h"

KERNEL sparse(int rows, int vectors, const int *start, const int *column, const double *x, double *y) {
  for (int v = 0; v < vectors; v++)
    for (int i = 0; i < rows; i++) {
      double sum = 0;
      for (int p = start[i]; p < start[i + 1]; p++) sum += 1 / (2 + x[column[p] * vectors + v]);
      y[i * vectors + v] = sum;
    }
}

static void run(int n, int m, int unused) {
  double *t = doubles(n * m + 1), *product = doubles(n * m);
  int *start = calloc(m + 1, sizeof *start), *column = calloc(3 * m, sizeof *column);
  for (volatile int i = 0; i < m; i++) start[i + 1] = start[i] + next_bits() % 4;
  for (volatile int p = 0; p < 3 * m; p++) column[p] = next_bits() % m;
  sparse(m, n, start, column, t, product), DIGEST(product, n * m);
  // Each trip reads what the one before has written.
  sparse(m, n, start, column, t, t + 1), DIGEST(t, n * m + 1);
}
MAIN(0, 0, 0)
