// Dynamic time warping of two signals, with the whole table in a vector of rows.
#include "../kernels/bench.h"
#include <algorithm>
#include <vector>

KERNEL warp(const std::vector<float> &a, const std::vector<float> &b, std::vector<std::vector<float>> &cost) {
  for (std::size_t i = 1; i <= a.size(); ++i)
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const float gap = a[i - 1] - b[j - 1];
      cost[i][j] = gap * gap + std::min({cost[i - 1][j], cost[i][j - 1], cost[i - 1][j - 1]});
    }
}

static void run(int n, int m, int pairs) {
  std::vector<std::vector<float>> cost(n + 1, std::vector<float>(m + 1, 1e30f));
  cost[0][0] = 0;
  while (pairs--) {
    const float *a = (float *)floats(n), *b = (float *)floats(m);
    TIMED(warp({a, a + n}, {b, b + m}, cost));
  }
  digest("last row", cost[n].data(), (m + 1) * sizeof(float));
}

MAIN(1500, 1700, 30)
