// Denormals, `errno` and the rounding mode are the CPU's, and products are fused where the CPU fuses them.
// GPU:
// CHECK: GPU: 2 optimized, 0 too small, 1 failed (the rounding, flushing or traps are not the default ones)
// GPU: -ffp-contract=off
// RUN: %cc -O3 -march=haswell --target=x86_64-linux-gnu -DALONE -c %s %load -mllvm -hedra-gpu -mllvm -hedra-always && strings bits.o
// CHECK: fma.rn.f32
// RUN: %cc -O3 --target=x86_64-linux-gnu -DALONE -c %s %load -mllvm -hedra-gpu -mllvm -hedra-always && strings bits.o
// CHECK-NOT: fma.rn
// CHECK: mul.rn.f32
// CHECK-NOT: fma.rn
__attribute__((noinline)) void roots(int n, float out[n][n], float a[n][n], float b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      float root = __builtin_sqrtf(a[i][j] * b[j][i] + b[i][j]) / 3;
      out[i][j] = root == root ? root * a[i][j] : -1;
    }
}

#ifndef ALONE
#include <errno.h>
#include <fenv.h>
#include <stdio.h>

float out[40 * 40], a[40 * 40], b[40 * 40];

__attribute__((optnone)) int main(void) {
  for (int i = 0; i < 40 * 40; i++) a[i] = (i % 3 ? 1 : 1e-39f) / (i + 1), b[i] = (i % 5 ? 1 : 1e-41f) * (i + 0.1f);
  for (int call = 0; call < 3; call++) {
    if (call == 1) b[77] = -1e9;
    if (call == 2) fesetround(FE_UPWARD);
    errno = 0, roots(40, (void *)out, (void *)a, (void *)b), printf("%d\n", errno);
    for (int i = 0; i < 40 * 40; i++) printf("%a\n", out[i]);
  }
}
#endif
