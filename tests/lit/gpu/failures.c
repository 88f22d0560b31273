// Whatever fails, and however late, the CPU's version gives the same results, and the statistics say why.
// RUN: %cc -O3 %s -lm -o plain && ./plain >wanted && %cc -O3 %s -lm %load -mllvm -hedra-gpu -mllvm -hedra-always -mllvm -hedra-stats
// RUN: %gpu ./a.out | cmp - wanted
// CHECK: GPU: 2 optimized, 0 too small, 0 failed
// RUN: touch libcuda.so.1 && LD_LIBRARY_PATH=. ./a.out | cmp - wanted
// CHECK: GPU: 0 optimized, 0 too small, 2 failed (no driver)
// RUN: %cc -shared -xc /dev/null -o libcuda.so.1 && LD_LIBRARY_PATH=. ./a.out | cmp - wanted
// CHECK: 2 failed (the driver is too old)
// RUN: for call in cuInit cuDeviceGet cuDevicePrimaryCtxRetain cuCtxPushCurrent_v2 cuModuleLoadData; do %gpu HEDRA_STAND_IN_FAIL=$call ./a.out | cmp - wanted || exit; done
// CHECK: 2 failed (no device)
// CHECK: 2 failed (no device)
// CHECK: 2 failed (no device)
// CHECK: 2 failed (no device)
// CHECK: 2 failed (the driver refuses the code; see -hedra-gpu-arch)
// RUN: for call in cuMemAlloc_v2:1 cuModuleGetFunction:1 cuLaunchKernel:3 cuMemcpyHtoDAsync_v2:2 cuMemcpyDtoHAsync_v2:2; do %gpu HEDRA_STAND_IN_FAIL=$call ./a.out | cmp - wanted || exit; done
// CHECK: GPU: 1 optimized, 0 too small, 1 failed (too little memory on the GPU)
// CHECK: GPU: 1 optimized, 0 too small, 1 failed (a launch failed)
// CHECK: GPU: 1 optimized, 0 too small, 1 failed (a launch failed)
// CHECK: GPU: 1 optimized, 0 too small, 1 failed (a copy failed)
// CHECK: GPU: 1 optimized, 0 too small, 1 failed (a copy failed)
// RUN: for nth in 1 2 3; do %gpu HEDRA_STAND_IN_FAIL=cuStreamSynchronize:$nth ./a.out 2>stats | cmp - wanted && grep ' 1 failed' stats || exit; done
#include <errno.h>
#include <stdio.h>

__attribute__((noinline)) void smooth(int steps, int n, double a[n][n], double b[n][n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) b[i][j] += 0.3 * (a[i - 1][j] + a[i][j + 1]);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) a[i][j] -= 0.3 * (b[i + 1][j] + b[i][j - 1]);
  }
}

double a[50 * 50], b[50 * 50];

__attribute__((optnone)) int main(void) {
  for (int i = 0; i < 50 * 50; i++) a[i] = 1.0 / (i + 1), b[i] = i % 7;
  errno = 0;
  smooth(9, 50, (void *)a, (void *)b), smooth(4, 31, (void *)b, (void *)a);
  printf("%d\n", errno);
  for (int i = 0; i < 50 * 50; i++) printf("%a %a\n", a[i], b[i]);
}
