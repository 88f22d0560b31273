// -hedra-cpus: the CPU picks the level, and no product is fused that the baseline rounds.
// SINCE: 22, since programs from conda-forge's older clangs do not start on old CPUs
// REQUIRES: test "$(uname -m)" = x86_64 && command -v qemu-x86_64
// RUN: %cc -O2 -ffp-contract=fast %s -o plain && ./plain >wanted
// RUN: %cc -O2 -ffp-contract=fast %load -mllvm -hedra-cpus=x86-64-v4,x86-64-v3 -Rpass=hedra %s -o new
// CHECK: has code for the file's own target, x86-64-v3 and x86-64-v4
// RUN: ./new >got && cmp wanted got
// RUN: for cpu in qemu64 Nehalem SandyBridge Haswell; do qemu-x86_64 -cpu $cpu -d in_asm -D log ./new 2>/dev/null >got && cmp wanted got && echo $cpu $(grep -o 'product.hedra.0.[-a-z0-9]*' log | sort -u) || exit; done
// CHECK: qemu64 product.hedra.0.base
// CHECK-NEXT: Nehalem product.hedra.0.base
// CHECK-NEXT: SandyBridge product.hedra.0.base
// CHECK-NEXT: Haswell product.hedra.0.x86-64-v3
// RUN: %cc -O2 %load -mllvm -hedra-cpus=x86-64-v3,x86-64-v4 -S %s -o new.s && ! grep -q fmadd new.s && grep -q zmm new.s
// RUN: %cc -O2 -march=haswell %load -mllvm -hedra-cpus=x86-64-v3,x86-64-v4 -S %s -o new.s && grep -q 'fmadd.*zmm' new.s && ! grep -q x86-64-v3 new.s

// Hardened code compiles the runtime in its own way.
// RUN: %cc -O2 -mfunction-return=thunk-extern %load -mllvm -hedra-cpus=x86-64-v3 -S %s -o - | grep -c cpuid
// RUN: ! %cc -O2 %load -mllvm -hedra-cpus=x86-64-v3,haswell -c %s
// CHECK: takes a list of x86-64, x86-64-v2, x86-64-v3, x86-64-v4, and `haswell` is none of those
#include <stdio.h>

__attribute__((noinline)) void product(int n, double c[n][n], double a[n][n], double b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}

int main(void) {
  enum { N = 75 };
  static double a[N][N], b[N][N], c[N][N];
  for (int cell = 0; cell < N * N; cell++) a[cell / N][cell % N] = 1.0 / (1 + cell), b[cell / N][cell % N] = cell / 7.0;
  product(N, c, a, b);
  return fwrite(c, sizeof c, 1, stdout) != 1;
}
