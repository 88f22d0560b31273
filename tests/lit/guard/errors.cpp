// An error path is left to the original loops, which stop at the same point with the same data.
// SAME:
// CHECK: {{[1-9]}} optimized, 0 too small, {{[1-9]}} failed
#include "../harness.h"
#include <stdexcept>
#include <vector>

KERNEL transpose(std::vector<double> &to, const std::vector<double> &from, std::size_t n, std::size_t m) {
  for (std::size_t i = 0; i < n; ++i)
    for (std::size_t j = 0; j < m; ++j) to.at(j * n + i) = from.at(i * m + j);
}

static void run(int n, int m, int missing) {
  const double *values = (double *)doubles(n * m);
  std::vector<double> from(values, values + n * m - missing % 2), to(n * m);
  try {
    transpose(to, from, n, m);
  } catch (const std::out_of_range &) {
    puts("out of range");
  }
  DIGEST(to.data(), n * m);
}

MAIN(0, 0, 0)
