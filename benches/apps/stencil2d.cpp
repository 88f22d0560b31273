// A wave on a membrane, with two vectors that `std::swap` exchanges after each step.
#include "../kernels/bench.h"
#include <utility>
#include <vector>

KERNEL advance(std::vector<float> &now, std::vector<float> &before, std::size_t rows, std::size_t cols, int steps) {
  while (steps-- > 0) {
    for (std::size_t r = 1; r + 1 < rows; ++r)
      for (std::size_t c = 1; c + 1 < cols; ++c) {
        const std::size_t at = r * cols + c;
        const float curve = now[at - cols] + now[at + cols] + now[at - 1] + now[at + 1] - 4 * now[at];
        before[at] = 2 * now[at] - before[at] + 0.2f * curve;
      }
    std::swap(now, before);
  }
}

static void run(int rows, int cols, int steps) {
  const float *start = (float *)floats(rows * cols);
  std::vector<float> now(start, start + rows * cols), before = now;
  TIMED(advance(now, before, rows, cols, steps));
  digest("now", now.data(), now.size() * sizeof(float));
  digest("before", before.data(), now.size() * sizeof(float));
}

MAIN(3000, 3200, 70)
