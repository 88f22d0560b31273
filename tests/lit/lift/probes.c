// Sources and receivers at places from a table do not forbid time tiles. The guard reads the table.
// SAME:
// CHECK: {{[1-9][0-9]*}} optimized, 0 too small, {{[1-9][0-9]*}} failed
// RUN: %cc -O3 -march=haswell %load -Rpass=hedra -Rpass-missed=hedra -fno-caret-diagnostics -c %s
// REQUIRES: test $(uname -m) = x86_64
#include "../harness.h"

typedef struct { int column, row; } Place;

#define SWEEP(to, from)           \
  for (int i = 1; i < n - 1; i++) \
    for (int j = 1; j < m - 1; j++) to[i * m + j] = 0.3 * (from[(i - 1) * m + j] + from[(i + 1) * m + j] + from[i * m + j - 1]) - from[i * m + j + 1] / 8

KERNEL record(int steps, int n, int m, double *a, double *b, Place shot, int count, const Place *at, double *trace) {
  // CHECK: :[[@LINE+1]]:{{.*}} skewed
  for (int t = 0; t < steps; t++) {
    SWEEP(b, a);
    b[shot.row * m + shot.column] += t;
    for (int i = 1; i < n - 1; i++) b[i * m + m - 1] = b[i * m + m - 2];
    SWEEP(a, b);
    for (int r = 0; r < count; r++) trace[t * count + r] = 2 * a[at[r].row * m + at[r].column];
  }
}

KERNEL inject(int steps, int n, int m, double *a, double *b, int count, const long *at, const double *signal) {
  // CHECK: :[[@LINE+1]]:{{.*}} skewed
  for (int t = 0; t < steps; t++) {
    SWEEP(b, a);
    SWEEP(a, b);
    for (int r = 0; r < count; r++) a[at[r]] = 0.5 * a[at[r]] + signal[t * count + r];
  }
}

KERNEL moving(int steps, int n, int m, double *a, double *b, int count, const long *at, double *trace) {
  // CHECK: at line [[@LINE+1]] alone: this index depends on data
  for (int t = 0; t < steps; t++) {
    SWEEP(b, a);
    SWEEP(a, b);
    for (int r = 0; r < count; r++) trace[t * count + r] = a[at[r] + t % 2];
  }
}

static void run(int n, int m, int steps) {
  n += 2, m += 40;
  double *a = doubles((n + 3) * m), *b = doubles((n + 3) * m), *trace = doubles(4 * steps);
  // In the second round, a place may lie beyond the rows that are swept.
  for (int spare = 0; spare <= 2; spare += 2) {
    Place at[4];
    long flat[4];
    for (int r = 0; r < 4; r++) {
      at[r] = r == 2 ? at[0] : (Place){next_bits() % m, next_bits() % (n + spare)};
      flat[r] = at[r].row * m + at[r].column;
    }
    record(steps, n, m, a, b, (Place){m / 2, n / 2}, 4, at, trace), DIGEST(trace, 4 * steps);
    inject(steps, n, m, a, b, 4, flat, trace), DIGEST(a, (n + 3) * m);
    moving(steps, n, m, a, b, 4, flat, trace), DIGEST(trace, 4 * steps);
  }
}

MAIN(0, 0, 0)
