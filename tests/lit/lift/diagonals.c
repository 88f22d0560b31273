// Along diagonals and in bands, rows seem one element longer or shorter than they are.
// SAME:
// CHECK: diagonals.c:7: 8 optimized, 0 too small, 8 failed
#include "../harness.h"

KERNEL by_diagonals(int n, int m, int width, double *h) {
  for (int d = 2; d <= n + m; d++)
    for (int i = d - m > 1 ? d - m : 1; i <= n && i < d; i++) {
      int j = d - i;
      h[i * width + j] = 0.5 * h[(i - 1) * width + j] + 0.25 * h[i * width + j - 1] - 0.125 * h[(i - 1) * width + j - 1];
    }
}

static void run(int n, int m, int unused) {
  double *h = doubles((n + 2) * (m + 1));
  by_diagonals(n, m, m + 1, h), DIGEST(h, (n + 2) * (m + 1));
  // The last cell of each row is the first of the next.
  by_diagonals(n, m, m, h), DIGEST(h, (n + 2) * (m + 1));
}
MAIN(0, 0, 0)
