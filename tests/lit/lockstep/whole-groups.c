// A branch runs without masks where all lanes take it, and with them where some do.
// RUN: %cc -O3 -march=native %s -lm -o plain && ./plain small >wanted
// RUN: %cc -O3 -march=native %load -mllvm -hedra-lockstep-depth=1 -mllvm -hedra-stats -mllvm -hedra-only=drift %s -lm && ./a.out small 2>&1 >got && cmp wanted got
// CHECK: 8 optimized, 0 too small, 0 failed
#include "../harness.h"

KERNEL drift(int n, const int *covered, const double *wind, const double *mass, double *u, double *v) {
  for (int i = 0; i < n; i++) {
    if (!covered[i]) continue;
    double drag = sqrt(fabs(wind[i] - u[i])), turned = v[i] / mass[i];
    v[i] = (v[i] - drag * u[i]) / mass[i];
    u[i] += turned + wind[i + 1];
  }
}

static void run(int n, int m, int patch) {
  int cells = n * m, *covered = calloc(cells, sizeof *covered);
  for (int i = 0; i < cells; i++) covered[i] = i / (5 * patch) % 3;
  double *u = doubles(cells), *v = doubles(cells);
  drift(cells, covered, doubles(cells + 1), doubles(cells), u, v), DIGEST(u, cells), DIGEST(v, cells);
}
MAIN(0, 0, 0)
