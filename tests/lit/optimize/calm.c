// At the borders of a factorization, sums stay in registers until the first lane has ended its own.
// REQUIRES: test "$(uname -m)" = x86_64
// SAME:
// RUN: %cc -O3 -march=haswell -fno-vectorize -fno-slp-vectorize -fno-unroll-loops -S -emit-llvm %s -o plain.ll && %opt -passes='print<hedra-plans>' -hedra-only=solve -disable-output plain.ll
// CHECK: calm:
#include "../harness.h"

KERNEL solve(int n, int m, double x[restrict m][n], const double u[restrict n][n]) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j <= i && j < n; j++) {
      for (int k = 0; k < j; k++) x[i][j] -= x[i][k] * x[j][k];
      x[i][j] /= u[j][j];
    }
}

static void run(int n, int m, int unused) {
  void *x = doubles(n * m);
  solve(n, m, x, dominant(n)), DIGEST(x, n * m);
}
MAIN(0, 0, 0)
