// Integer products along each lane's row, in groups whose size only the run knows. Rows must be whole groups.
// REQUIRES: test "$(uname -m)" = x86_64
// RUN: %cc -O3 -march=native %s -lm -o plain && ./plain small >wanted
// RUN: %cc -O3 -march=native %load -mllvm -hedra-lockstep-depth=1 -mllvm -hedra-stats -mllvm -hedra-only=scores %s -lm && ./a.out small 2>&1 >got && cmp wanted got
// CHECK: {{[1-9][0-9]*}} optimized, 0 too small, {{[1-9]}} failed
// RUN: %cc -O3 -march=haswell %load -mllvm -hedra-only=scores -Rpass=hedra -S -emit-llvm %s -o - 2>&1
#include "../harness.h"

KERNEL scores(int n, int length, int size, const int8_t *codes, const uint8_t *query, const double *scales, double *out) {
  // CHECK: groups.c:[[@LINE+1]]:{{.*}} in lockstep
  for (int i = 0; i < n; i++) {
    double score = 0;
    for (int first = 0; first + size <= length; first += size) {
      int dot = 3;
      // CHECK: load <16 x i8>
      for (int k = 0; k < size; k++) dot += codes[i * length + first + k] * query[first + k];
      score += dot * scales[(i * length + first) / size];
    }
    out[i] = score;
  }
}

static void run(int n, int size, int groups) {
  for (int ragged = 0; ragged < 2; ragged++) {
    int length = size * groups + ragged;
    double *out = doubles(n);
    scores(n, length, size, doubles(n * length), doubles(length), doubles(n * (groups + 1)), out), DIGEST(out, n);
  }
}
MAIN(0, 0, 0)
