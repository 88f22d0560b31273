// Rows that wait for their neighbours are interleaved, in three dimensions too, and choices stay free of branches.
// REQUIRES: test "$(uname -m)" = x86_64
// SAME:
// RUN: %cc -O3 -march=haswell %load -Rpass=hedra -fno-caret-diagnostics -S -emit-llvm %s -o - 2>&1
#include "../harness.h"
#define MAX(a, b) ((a) > (b) ? (a) : (b))

KERNEL sweep(int n, int m, int p, double u[n + 2][m + 2][p + 2]) {
  // CHECK: :[[@LINE+1]]:{{.*}} interleaved
  for (int i = 1; i <= n; i++)
    for (int j = 1; j <= m; j++)
      for (int k = 1; k <= p; k++)
        u[i][j][k] = (u[i - 1][j][k] + u[i][j - 1][k] + u[i][j][k - 1] + u[i][j][k + 1] + u[i][j + 1][k]) / 6;
}

KERNEL align(int n, int m, const char *a, const char *b, int h[n + 1][m + 1]) {
  // CHECK: :[[@LINE+1]]:{{.*}} optimized this loop nest
  for (int i = 1; i <= n; i++)
    for (int j = 1; j <= m; j++) {
      int diagonal = h[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 2 : -1), gap = MAX(h[i - 1][j], h[i][j - 1]) - 1;
      // CHECK: !unpredictable
      h[i][j] = MAX(MAX(diagonal, gap), 0);
    }
}

static void run(int n, int m, int p) {
  void *u = doubles((n + 2) * (m + 2) * (p + 2)), *h = calloc((n + 1) * (m + 1), sizeof(int));
  sweep(n, m, p, u), DIGEST(u, (n + 2) * (m + 2) * (p + 2));
  char *letters = doubles(n + m);
  for (int i = 0; i < n + m; i++) letters[i] &= 3;
  align(n, m, letters, letters + n, h), digest("h", h, (n + 1) * (m + 1) * sizeof(int));
}
MAIN(0, 0, 0)
