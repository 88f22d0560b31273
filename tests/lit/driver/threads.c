// The same object runs on both OpenMP runtimes, and stays serial inside the program's own parallel region.
// RUN: %cc -O3 -march=native %s -o plain && ./plain >wanted
// RUN: %cc -O3 -march=native %load -mllvm -hedra-parallel -Rpass=hedra -c %s -o new.o
// CHECK: spread it over threads
// RUN: %cc new.o -fopenmp -o llvm && ./llvm >got && cmp wanted got
// RUN: gcc new.o -fopenmp -o gnu && ./gnu >got && cmp wanted got
// RUN: %cc -O3 -march=native -g -fopenmp %load -mllvm -hedra-parallel -mllvm -hedra-stats %s -o own && ./own >got && cmp wanted got
// CHECK: threads.c:{{19|20}}: {{[1-9]}} optimized
#include "../harness.h"

KERNEL product(int n, double c[n][n], double a[n][n], double b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}

KERNEL shared_product(int n, double c[n][n], double a[n][n], double b[n][n]) {
  // Each thread's share of this loop is a nest of its own.
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[k][i] * b[k][j];
}

static void run(int n, int unused, int also_unused) {
  void *a = doubles(n * n), *b = doubles(n * n), *c = doubles(n * n);
  product(n, c, a, b);
  shared_product(n, a, c, b);
  DIGEST(a, n * n);
}

MAIN(371, 0, 0)
