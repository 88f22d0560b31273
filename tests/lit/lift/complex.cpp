// SAME: -fcx-limited-range -ffp-contract=off
// RUN: %cc -O3 -march=native -fcx-limited-range %load -Rpass=hedra -c %s
// CHECK: optimized this loop nest: {{.*}} vectorized
// By default a product of complex numbers calls the library when it comes out as NaN.
// SAME: -ffp-contract=off
// RUN: %cc -O3 -march=native %load -Rpass=hedra -c %s
// CHECK: optimized this loop nest: {{.*}} vectorized
#include "../harness.h"
#include <complex>

using Complex = std::complex<double>;

KERNEL product(int n, int m, int depth, Complex *c, const Complex *a, const Complex *b) {
  for (int i = 0; i < n; ++i)
    for (int j = 0; j < m; ++j) {
      Complex sum = 0;
      for (int k = 0; k < depth; ++k) sum += a[i * depth + k] * b[k * m + j];
      c[i * m + j] = sum;
    }
}

static void run(int n, int m, int depth) {
  auto *c = (Complex *)doubles(2 * n * m), *a = (Complex *)doubles(2 * n * depth);
  a[n * depth / 2] = {INFINITY, NAN};
  product(n, m, depth, c, a, (Complex *)doubles(2 * depth * m));
  DIGEST(c, 2 * n * m);
}

MAIN(0, 0, 0)
