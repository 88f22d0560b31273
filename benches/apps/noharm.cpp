// Little to gain: a filter over thousands of tiny patches, and a long update that streams.
#include "../kernels/bench.h"
#include <vector>

KERNEL project(int rows, int cols, const double *patch, const double *weights, double *out) {
  for (int c = 0; c < cols; ++c) {
    out[c] = 0;
    for (int r = 0; r < rows; ++r) out[c] += patch[r * cols + c] * weights[r];
  }
}

KERNEL decay(std::vector<std::vector<float>> &field, const std::vector<float> &source) {
  for (auto &row : field)
    for (std::size_t c = 0; c < source.size(); ++c) row[c] = 0.99f * row[c] + source[c];
}

static void run(int rows, int cols, int repeats) {
  const double *patches = (double *)doubles(500 * 36), *weights = (double *)doubles(6);
  double *out = (double *)doubles(500 * 6);
  const float *values = (float *)floats(cols);
  const std::vector<float> source(values, values + cols);
  std::vector<std::vector<float>> field(rows, source);
  elapsed -= clock_seconds();
  for (int repeat = 0; repeat < repeats; ++repeat) {
    for (int p = 0; p < 500; ++p) project(2 + p % 5, 6 - repeat % 3, patches + 36 * p, weights, out + 6 * p);
    decay(field, source);
  }
  elapsed += clock_seconds();
  DIGEST(out, 500 * 6);
  digest("field", field.back().data(), cols * sizeof(float));
}

MAIN(150, 700, 8000)
