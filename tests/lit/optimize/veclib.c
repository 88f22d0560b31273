// Under -fveclib, a call in a nest that LLVM cannot vectorize gets the library's vector form.
// REQUIRES: test "$(uname -m)" = x86_64 && grep -q avx2 /proc/cpuinfo
// RUN: %cc -O3 -march=haswell -fno-math-errno -fveclib=libmvec %load -S %s -o - | sed -n '/^energy.hedra.0:/,/^.Lfunc_end/p'
// CHECK: _ZGVdN4v_exp
// RUN: %cc -O3 -march=haswell -fno-math-errno -fveclib=libmvec %load -mllvm -hedra-stats %s -lmvec -lm && ./a.out
// CHECK: 1 optimized
#include <math.h>

enum { N = 203 };
static double grid[N][N], sums[N];

__attribute__((noinline)) void energy(int n, double out[n], const double x[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) out[i] += exp(x[j][i]);
}

int main(int argc, char **argv) {
  for (int at = 0; at < N * N; at++) grid[at / N][at % N] = at / N * 0.01 - at % N * 0.02;
  energy(N - 1 + argc, sums, grid);
  // A geometric series. The library's vector forms are right to four units in the last place.
  for (int i = 0; i < N; i++)
    if (fabs(sums[i] * expm1(0.01) / expm1(0.01 * N) / exp(-0.02 * i) - 1) > 1e-12) return 1;
}
