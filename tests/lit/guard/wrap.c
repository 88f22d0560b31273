// SAME:
// CHECK: {{[1-9]}} optimized, 0 too small, {{[1-9]}} failed (an index wraps)
#include "../harness.h"

KERNEL shift(unsigned n, unsigned m, unsigned char start, double a[][256]) {
  for (unsigned j = 0; j < m; j++)
    for (unsigned i = 1; i < n; i++) a[i][(unsigned char)(start + j)] += a[i - 1][(unsigned char)(start + j)];
}

static void run(int n, int m, int unused) {
  void *a = doubles(n * 256);
  shift(n, m, 220, a);
  DIGEST(a, n * 256);
}

MAIN(0, 0, 0)
