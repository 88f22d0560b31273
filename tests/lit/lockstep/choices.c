// The test that chooses among subscripts also picks the lanes of each load. Cells that no lane chooses stay untouched.
// RUN: %cc -O3 -march=native %s -lm -o plain && ./plain small >wanted
// RUN: %cc -O3 -march=native %load -mllvm -hedra-lockstep-depth=1 -mllvm -hedra-stats -mllvm -hedra-only=flux %s -lm && ./a.out small 2>&1 >got && cmp wanted got
// CHECK: {{[1-9][0-9]*}} optimized, 0 too small, 0 failed
#include "../harness.h"
#include <sys/mman.h>

KERNEL flux(int n, const double *wind, const double *q, double *restrict out) {
  for (int i = 0; i < n; i++) {
    int from, far;
    if (wind[i] > 0.5) from = i - 1, far = i - 2;
    else from = i, far = i + 1;
    double slope = (q[from] - q[far]) / (1 + q[from]);
    out[i] = slope > 0 ? q[from] + slope / 3 : q[from];
  }
}

static void run(int n, int m, int unused) {
  enum { PAGE = 1 << 16 };
  int cells = n * m;
  char *pages = mmap(0, 3 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages, PAGE, PROT_NONE);
  double *q = memcpy(pages + PAGE, doubles(cells + 1), (cells + 1) * sizeof *q), *wind = doubles(cells + 1), *out = doubles(cells);
  wind[0] = wind[1] = 0;
  flux(cells, wind, q, out), DIGEST(out, cells);
}
MAIN(0, 0, 0)
