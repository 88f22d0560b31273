// A test of several invariants gives each side one copy of its statements, although the test is not convex.
// RUN: %cc -O1 -fno-unroll-loops -S -emit-llvm %s -o - | %opt -passes='print<hedra-scops>' -hedra-only=either -disable-output
// CHECK: S1[
// CHECK-NOT: S2[
// SAME:
#include "../harness.h"

KERNEL either(int n, int p, int q, double a[n][n], double b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      if ((p > 2) & (q != 5)) a[j][i] += i;
      else b[j][i] *= 0.5;
}

// The stride of the planes that the parity picks has a constant term.
KERNEL parity(long n, long steps, double *u) {
  for (long t = 0; t < steps; t++)
    for (long j = 1; j <= n; j++)
      for (long i = 1; i <= n; i++)
        u[((t + 1) % 2 * (n + 4) + i) * (n + 4) + j] = u[(t % 2 * (n + 4) + i - 1) * (n + 4) + j + 1] / 2;
}

static void run(int n, int p, int q) {
  void *a = doubles(n * n), *b = doubles(n * n), *u = doubles(2 * (n + 4) * (n + 4));
  either(n, p, q, a, b), either(n, q, 5, a, b), DIGEST(a, n * n), DIGEST(b, n * n);
  parity(n, p, u), DIGEST(u, 2 * (n + 4) * (n + 4));
}

MAIN(100, 3, 4)
