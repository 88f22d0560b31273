// Each particle's own place picks the records that it reads, and is then updated. The fields of a record are loaded and
// tested together.
// RUN: %cc -O3 -march=native %s -lm -o plain && ./plain small >wanted
// RUN: %cc -O3 -march=native %load -mllvm -hedra-lockstep-depth=1 -mllvm -hedra-stats -mllvm -hedra-only=push %s -lm && ./a.out small 2>&1 >got && cmp wanted got
// CHECK: {{[1-9][0-9]*}} optimized, 0 too small, {{[1-9]}} failed (neighbouring trips may meet in memory)
#include "../harness.h"

KERNEL push(int n, int cells, double (*particle)[2], const double (*field)[3]) {
  for (int i = 0; i < n; i++) {
    const double *near = field[(int)(particle[i][0] * cells)];
    particle[i][1] += near[1] / (1 + near[0] * near[0]) + near[2];
    particle[i][0] /= 2 + near[0];
  }
}

static void run(int n, int m, int unused) {
  double *all = doubles(2 * n + 2), *field = doubles(3 * m);
  push(n, m, (void *)(all + 2), (void *)field), DIGEST(all, 2 * n + 2);
  // Only the last field of the one record is the first particle's.
  push(n, 0, (void *)(all + 2), (void *)all), DIGEST(all, 2 * n + 2);
}
MAIN(0, 0, 0)
