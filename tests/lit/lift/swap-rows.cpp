// FLAGS: -D_GLIBCXX_ASSERTIONS
// The pointer in a swapped cell is loaded through two different addresses. Neither load is an invariant.
// SAME:
#include "../harness.h"
#include <vector>

using Fields = std::vector<std::vector<double>>;

KERNEL relax(Fields &now, Fields &next, int fields, int cells, int steps) {
  for (int f = 0; f < fields; ++f)
    for (int t = 0; t < steps; ++t) {
      for (int i = 1; i < cells; ++i) next[f][i] = now[f][i] - 0.25 * now[f][i - 1];
      now[f].swap(next[f]);
    }
}

static void run(int n, int m, int steps) {
  const double *values = (double *)doubles(m);
  Fields now(n, std::vector<double>(values, values + m)), next(n, std::vector<double>(m));
  relax(now, next, n, m, steps);
  DIGEST(now[n - 1].data(), m), DIGEST(next[0].data(), m);
}

MAIN(0, 0, 0)
