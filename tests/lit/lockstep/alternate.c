// Every other cell goes in whole vectors, which end with the last cell that the loop touches.
// RUN: %cc -O3 -march=native %s -lm -o plain && ./plain small >wanted
// RUN: %cc -O3 -march=native %load -mllvm -hedra-lockstep-depth=1 -mllvm -hedra-stats -mllvm -hedra-only=relax %s -lm && ./a.out small 2>&1 >got && cmp wanted got
// CHECK: {{[1-9][0-9]*}} optimized, 0 too small, 0 failed
#include "../harness.h"
#include <sys/mman.h>

KERNEL relax(long n, double *p) {
  for (long x = 1; x < n; x += 2) p[x] = (p[x - 1] + p[x + 1]) / 2 + p[x];
}

static void run(int n, int m, int unused) {
  enum { PAGE = 1 << 16 };
  char *pages = mmap(0, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + PAGE, PAGE, PROT_NONE);
  double *p = memcpy((double *)(pages + PAGE) - 2 * n - 1, doubles(2 * n + 1), (2 * n + 1) * sizeof *p);
  relax(2 * n, p), DIGEST(p, 2 * n + 1);
}
MAIN(0, 0, 0)
