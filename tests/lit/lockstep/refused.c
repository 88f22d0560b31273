// Trips that depend on each other stay apart, even when lockstep is forced.
// RUN: %cc -O3 -march=native %s -lm -o plain && ./plain small >wanted
// RUN: %cc -O3 -march=native -g %load -mllvm -hedra-lockstep-depth=1 -mllvm -hedra-stats -mllvm -hedra-only='^kernel' %s -lm && ./a.out small 2>&1 >got | sort && cmp wanted got
// CHECK-NOT: refused.c
// CHECK: refused.c:[[@LINE+7]]: {{.*}} failed (neighbouring trips may meet in memory)
// CHECK: refused.c:[[@LINE+11]]: {{.*}} failed (a trip may read what another has left in a work array)
// CHECK-NOT: refused.c
// RUN: %cc -O3 -march=native %load -mllvm -hedra-lockstep-depth=1 -mllvm -hedra-no-lockstep -Rpass=hedra -c %s
// CHECK-NOT: remark
#include "../harness.h"
KERNEL kernel_shifted(int n, double *to, const double *from) {
  for (int i = 0; i < n; i++) to[i] = 1 / (2 + from[i]);
}

// Unless all of the work array is filled first, a trip reads what the one before has left.
KERNEL kernel_leftover(int n, int m, int filled, double *restrict out, double *restrict work) {
  for (int i = 0; i < n; i++) {
    for (int k = 0; k < filled; k++) work[k] = out[i] / (k + 2);
    for (int k = 0; k < m; k++) out[i] += work[k] = work[k] / 2 + out[i];
  }
}

KERNEL kernel_recurrence(int n, double *a) {
  for (int i = 2; i < n; i++) a[i] = a[i - 2] / 3 + a[i];
}

KERNEL kernel_scatter(int n, double *restrict bins, const int *restrict which) {
  for (int i = 0; i < n; i++) bins[which[i]] = bins[which[i]] / 3 + i;
}

static void run(int n, int m, int unused) {
  double *a = doubles(n + 2), *work = doubles(m);
  int *which = calloc(n, sizeof *which);
  kernel_shifted(n, a, a), kernel_shifted(n, a + 1, a), DIGEST(a, n + 1);
  kernel_leftover(n, m, m, a, work), kernel_leftover(n, m, m - 1, a, work), DIGEST(a, n), DIGEST(work, m);
  kernel_recurrence(n, a), kernel_scatter(n, a, which), DIGEST(a, n);
}
MAIN(0, 0, 0)
