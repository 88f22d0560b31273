// Threads start on all diamonds of a stencil at once. An in-place sweep allows only a wavefront.
// RUN: %cc -O3 -march=native %load -mllvm -hedra-parallel -Rpass=hedra -fno-caret-diagnostics -c %s
// CHECK: diamonds.c:9:{{.*}} spread it over threads in diamonds
// CHECK-NEXT: diamonds.c:18:{{.*}} spread it over threads;
// SAME:
#include "../harness.h"

KERNEL smooth(int steps, int n, double a[n][n], double b[n][n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) b[i][j] = a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1];
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) a[i][j] = b[i][j] / 4;
  }
}

KERNEL sweep(int steps, int n, double a[n][n]) {
  for (int t = 0; t < steps; t++)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) a[i][j] = (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]) / 4;
}

static void run(int n, int steps, int unused) {
  void *a = doubles(n * n), *b = doubles(n * n);
  smooth(steps, n, a, b), DIGEST(a, n * n), DIGEST(b, n * n);
  sweep(steps, n, a), DIGEST(a, n * n);
}

MAIN(300, 50, 0)
