// RUN: %cc -O3 -g -march=native %s -o plain && ./plain small >wanted
// RUN: %cc -O3 -g -march=native %load -mllvm -hedra-verify -mllvm -hedra-always -mllvm -hedra-stats %s -o new && ./new small >got && cmp wanted got
// CHECK: verify.c:[[@LINE+12]]: {{[1-9]}} optimized
// Flags that leave results open raise no false alarm.
// RUN: %cc -O3 -march=native -ffast-math %load -mllvm -hedra-verify -mllvm -hedra-always -mllvm -hedra-stats %s -o new && ./new small
// CHECK: update: {{[1-9]}} optimized
// RUN: flang-22 -O3 -march=native %load -mllvm -hedra-verify -mllvm -hedra-always -mllvm -hedra-stats %S/../../../benches/apps/colstats.f90 -o new && ./new small
// CHECK: {{[1-9]}} optimized
// New code that subtracts where it should add is caught.
// RUN: %cc -O3 -g -ffp-contract=off %load -mllvm -hedra-verify -S -emit-llvm %s -o - | sed '/^define.*update.hedra/,/^}/s/fadd/fsub/' >broken.ll && %cc broken.ll -o broken && ! ./broken small
// CHECK: verify.c:[[@LINE+4]]: the optimized loops and the original differ
#include "../harness.h"

KERNEL update(int n, int m, double c[n][n], double a[n][m], double *trace) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      c[i][j] *= 0.7;
      for (int k = 0; k < m; k++) c[i][j] += 1.3 * a[i][k] * a[j][k];
    }
  double sum = 0;
  for (int j = 0; j < n; j++)
    for (int i = j; i < n; i++) sum += c[i][j];
  *trace = sum;
}

static void run(int n, int m, int unused) {
  double *c = doubles(n * n), trace;
  update(n, m, (void *)c, doubles(n * m), &trace);
  DIGEST(c, n * n);
  DIGEST(&trace, 1);
}

MAIN(0, 0, 0)
