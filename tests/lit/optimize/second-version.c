// Many short sums get a version of their own, which the prices prefer there and nowhere else.
// REQUIRES: test "$(uname -m)" = x86_64
// RUN: %cc -O3 %load -Rpass=hedra -c %s
// CHECK: has a second version for a short loop
// RUN: %cc -O3 %s -o plain && ./plain >wanted
// RUN: %cc -O3 %load -mllvm -hedra-force=2 -mllvm -hedra-stats %s -o new && ./new >got && cmp wanted got
// CHECK: 2 optimized
// RUN: %cc -O3 %load -mllvm -hedra-predict %s -o new && ./new 2>&1 | awk '/cycles/ { print $6 < $7 && $6 < $8 ? "original" : $7 < $8 ? "first" : "second" }'
// CHECK: second
// CHECK-NEXT: first
#include <stdio.h>

__attribute__((noinline)) void horner(int n, int m, double *out, const double *x, const double *c) {
  for (int i = 0; i < n; i++) {
    double value = 0;
    for (int j = 0; j < m; j++) value = value * x[i] + c[j];
    out[i] = value;
  }
}

int main(void) {
  static double out[3000], x[3000], c[3000];
  for (int i = 0; i < 3000; i++) c[i] = i % 7, x[i] = 1.0 / (1 + i);
  horner(3000, 4, out, x, c);
  printf("%a\n", out[3]);
  horner(500, 500, out, x, c);
  printf("%a\n", out[499]);
}
