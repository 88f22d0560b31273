// Only columns over sea use the work array. It ends as the last of those leaves it, and untouched if there is none.
// RUN: %cc -O3 -march=native %s -lm -o plain && ./plain small >wanted
// RUN: %cc -O3 -march=native %load -mllvm -hedra-lockstep-depth=1 -mllvm -hedra-stats -mllvm -hedra-only=mix %s -lm && ./a.out small 2>&1 >got && cmp wanted got
// CHECK: {{[1-9][0-9]*}} optimized, 0 too small, 0 failed
#include "../harness.h"

KERNEL mix(long n, long levels, double coast, const double *depth, double t[levels][n], double *work) {
  for (long i = 0; i < n; i++) {
    if (depth[i] <= coast) continue;
    work[0] = 2 + t[0][i];
    for (long k = 1; k < levels; k++) work[k] = 2 + t[k][i] / work[k - 1];
    for (long k = levels - 1; k >= 0; k--) t[k][i] = t[k][i] / work[k];
  }
}

static void run(int n, int m, int unused) {
  double *depth = doubles(n), *t = doubles(n * m), *work = doubles(m);
  for (double coast = -0.25; coast < 1; coast += 0.3) mix(n, m, coast, depth, (void *)t, work), DIGEST(t, n * m), DIGEST(work, m);
  mix(n, m, 1, depth, (void *)t, work), DIGEST(work, m);
  mix(n, m, 1, depth, (void *)t, 0);
}
MAIN(0, 0, 0)
