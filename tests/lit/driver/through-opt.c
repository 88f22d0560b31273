// RUN: %cc -O1 -Xclang -disable-llvm-passes -S -emit-llvm %s -o raw.ll && %cc -O1 raw.ll -o plain && ./plain small >wanted
// RUN: %opt -passes=hedra -hedra-always -hedra-small-tiles -hedra-stats -hedra-only=solve raw.ll -o new.bc
// RUN: %cc -O1 new.bc -o new && ./new small >got && cmp wanted got
// CHECK: hedra: {{.*}}solve: {{[1-9]}} optimized
#include "../harness.h"

KERNEL solve(int n, int m, double l[n][n], double b[n][m]) {
  for (int c = 0; c < m; c++)
    for (int i = 0; i < n; i++) {
      double rest = b[i][c];
      for (int k = 0; k < i; k++) rest -= l[i][k] * b[k][c];
      b[i][c] = rest / l[i][i];
    }
}

static void run(int n, int m, int unused) {
  void *l = dominant(n), *b = doubles(n * m);
  solve(n, m, l, b);
  DIGEST(b, n * m);
}

MAIN(0, 0, 0)
