// A test that an inner loop has made is out of sight when the subscript that it has chosen is used.
// RUN: %cc -O3 -march=native %s -lm -o plain && ./plain small >wanted
// RUN: %cc -O3 -march=native %load -mllvm -hedra-lockstep-depth=1 -mllvm -hedra-stats -mllvm -hedra-only=pick %s -lm 2>&1 && ./a.out small 2>&1 >got && cmp wanted got
// CHECK-NOT: internal error
// CHECK: {{[1-9][0-9]*}} optimized
#include "../harness.h"

KERNEL pick(long n, long m, const double w[][n], const double *q, double *restrict out) {
  for (long i = 0; i < n; i++) {
    double sum = 0;
    long j = 0;
    do sum += w[j][i];
    while (++j < m && sum < 2);
    out[i] = q[sum < 2 ? i + 2 : i] / (1 + sum);
  }
}

static void run(int n, int m, int unused) {
  double *w = doubles(n * m), *q = doubles(n + 2), *out = doubles(n);
  pick(n, m, (void *)w, q, out), DIGEST(out, n);
}
MAIN(0, 0, 0)
