// A wavefront has the serial plan beside it, behind the same guard. The number of threads picks one.
// RUN: %cc -O1 -g -Xclang -disable-llvm-passes -S -emit-llvm %s -o raw.ll
// RUN: %opt -hedra-parallel -passes='print<hedra-plans>' -disable-output raw.ll
// CHECK: nest in sweep{{.*}} spread it over threads
// CHECK: mark: parallel
// CHECK: thread_threshold
// CHECK-NOT: mark: parallel
// CHECK: rewrite:
// CHECK-NOT: mark: parallel
// RUN: %cc -O3 -ffp-contract=off %s -o plain && ./plain >wanted
// RUN: %cc -O3 -ffp-contract=off %load -mllvm -hedra-parallel -mllvm -hedra-stats -fopenmp %s -o new
// RUN: for count in 1 2; do OMP_NUM_THREADS=$count ./new >got && cmp wanted got || exit; done
// CHECK-COUNT-2: versions.c:[[@LINE+4]]: 1 optimized
#include <stdio.h>

__attribute__((noinline)) void sweep(long steps, long n, double a[n][n]) {
  for (long t = 0; t < steps; t++)
    for (long i = 1; i < n - 1; i++)
      for (long j = 1; j < n - 1; j++) a[i][j] = (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]) / 4;
}

int main(void) {
  static double a[300][300];
  for (int cell = 0; cell < 300 * 300; cell++) a[cell / 300][cell % 300] = cell * 7 % 11;
  sweep(50, 300, a);
  return fwrite(a, sizeof a, 1, stdout) != 1;
}
