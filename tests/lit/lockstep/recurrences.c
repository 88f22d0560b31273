// What one trip of an inner loop stores stays in a register for the next, unless another array may reach it.
// RUN: %cc -O3 -march=native %s -lm -o plain && ./plain small >wanted
// RUN: %cc -O3 -march=native %load -mllvm -hedra-lockstep-depth=1 -mllvm -hedra-stats -mllvm -hedra-only=solve %s -lm && ./a.out small 2>&1 >got && cmp wanted got
// CHECK: {{[1-9][0-9]*}} optimized, 0 too small, {{[1-9]}} failed (neighbouring trips may meet in memory)
#include "../harness.h"

// The last cell of each row is next to the first of the row after it.
KERNEL solve(int n, int m, double u[n][m + 2], double p[n][m + 2], double q[n][m + 2]) {
  for (int i = 0; i < n; i++) {
    u[i][0] = 1;
    for (int j = 1; j <= m; j++) {
      p[i][j] = 1 / (2 + p[i][j - 1]);
      q[i][j] = (u[i][j] - q[i][j - 1]) * p[i][j];
    }
    u[i][m + 1] = 1;
    for (int j = m; j > 0; j--) u[i][j] = p[i][j] * u[i][j + 1] + q[i][j];
  }
}

static void run(int n, int m, int unused) {
  int cells = n * (m + 2);
  void *u = doubles(cells), *p = doubles(cells), *q = doubles(cells);
  solve(n, m, u, p, q), DIGEST(u, cells), DIGEST(p, cells), DIGEST(q, cells);
  solve(n, m, u, p, p), DIGEST(u, cells), DIGEST(p, cells);
}
MAIN(0, 0, 0)
