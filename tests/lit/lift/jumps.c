// No block can be put on the edge of a computed goto. The loops inside are still taken.
// SAME:
// RUN: %cc -O3 %load -Rpass-missed=hedra -c %s
// CHECK: a computed `goto` leads into or out of the loops
#include "../harness.h"

KERNEL interpret(const char *code, long n, double *a) {
  static const void *const handlers[] = {&&stop, &&sweep, &&again};
  long column = 0;
  goto *handlers[*code++];
sweep:
  for (long row = 1; row < 200; row++) a[row * 200 + column] += a[(row - 1) * 200 + column];
  if (++column < n) goto sweep;
  return;
again:
  a[0]++;
stop:;
}

static void run(int n, int unused, int also_unused) {
  double *a = doubles(200 * 200);
  interpret("\1", n, a), DIGEST(a, 200 * 200);
}

MAIN(0, 0, 0)
