// Small vectors are values like any other. A wide one from before the nest goes by address, whatever the CPU.
// SAME: -Werror
// RUN: %cc -O3 --target=x86_64-linux-gnu -march=skylake-avx512 %load -DALONE -S -emit-llvm %s -o - | grep '^define.*weigh.hedra'
// CHECK-NOT: x float>
typedef short quad __attribute__((vector_size(8)));
typedef float sixteen __attribute__((vector_size(64)));

__attribute__((noinline)) void weigh(int n, int m, const sixteen *from, const unsigned char kind[n][m], float a[n][m]) {
  sixteen weights = *from;
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) a[i][j] *= weights[kind[i][j] % 16];
}

#ifndef ALONE
#include "../harness.h"

KERNEL divide(int n, int m, quad a[n][m], const quad b[n][m], const double wanted[n][m]) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++)
      if (wanted[i][j] > 0.5) a[i][j] = a[i][j] % 7 + (a[i][j] & 255) / (b[i][j] | 1);
}

static void run(int n, int m, int unused) {
  sixteen weights;
  void *a = floats(2 * n * m), *b = doubles(n * m);
  memcpy(&weights, floats(16), sizeof weights);
  weigh(n, m, &weights, doubles(n * m), a), DIGEST(a, n * m);
  divide(n, m, b, doubles(n * m), doubles(n * m)), DIGEST(b, n * m);
}

MAIN(0, 0, 0)
#endif
