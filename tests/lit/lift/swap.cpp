// Buffers that trade places in memory. Swapping a vector with itself must fail the guard.
// SAME:
// CHECK: {{[1-9]}} optimized, 0 too small, {{[1-9]}} failed
// RUN: %cc -O3 -march=skylake-avx512 %load -Rpass=hedra -c %s
// CHECK: skewed and tiled
#include "../harness.h"
#include <vector>

KERNEL smooth(std::vector<double> &from, std::vector<double> &to, int n, int m, int steps) {
  for (int t = 0; t < steps; ++t) {
    for (int i = 1; i < n - 1; ++i)
      for (int j = 1; j < m - 1; ++j) to[i * m + j] = (from[(i - 1) * m + j] + from[(i + 1) * m + j] + from[i * m + j + 1]) / 3;
    from.swap(to);
  }
}

static void run(int n, int m, int steps) {
  const double *values = (double *)doubles(n * m);
  std::vector<double> first(values, values + n * m), second(n * m);
  smooth(first, second, n, m, steps);
  smooth(second, second, n, m, steps);
  DIGEST(first.data(), n * m);
  DIGEST(second.data(), n * m);
}

MAIN(0, 0, 0)
