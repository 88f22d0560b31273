// Steps that go through a buffer and copy it back become pairs of steps, unless the copy takes other cells.
// SAME:
// RUN: %cc -O3 -fno-vectorize -fno-slp-vectorize -fno-unroll-loops -fno-builtin-memcpy -S -emit-llvm %s -o plain.ll && %opt -passes='print<hedra-scops>' -hedra-only=relax -disable-output plain.ll
// CHECK: scop in relax
// CHECK: 2*i0 + 1 < arg1
#include "../harness.h"

#define STEPS(COPIED)                                                                                   \
  for (int t = 0; t < steps; t++) {                                                                     \
    double next[n][m];                                                                                  \
    for (int i = 0; i < n; i++)                                                                         \
      for (int j = 0; j < m; j++) next[i][j] = 0.3 * (a[i][j + 1] + a[i + 2][j] + a[i + 1][j + 3]);     \
    for (int i = 0; i < n; i++)                                                                         \
      for (int j = 0; j < COPIED; j++) a[i + 1][j + 1] = next[i][j];                                    \
  }

KERNEL relax(int steps, int n, int m, double a[n + 2][m + 3]) { STEPS(m) }

KERNEL in_part(int steps, int n, int m, int copied, double a[n + 2][m + 3]) { STEPS(copied) }

static void run(int n, int m, int steps) {
  int cells = (n + 2) * (m + 3);
  void *a = doubles(cells);
  relax(steps, n, m, a), DIGEST(a, cells);
  in_part(steps, n, m, m, a), DIGEST(a, cells);
  in_part(steps, n, m, m - 1, a), DIGEST(a, cells);
}
MAIN(0, 0, 0)
