// FLAGS: -std=c++20
// A product with a transposed right operand, written with spans, a lambda and a checked accessor.
#include "../kernels/bench.h"
#include <numeric>
#include <span>
#include <stdexcept>

template <class T> struct View {
  T *data;
  unsigned rows, cols;
  std::span<T> row(unsigned r) const {
    if (r >= rows) throw std::out_of_range("row");
    return {data + std::size_t(r) * cols, cols};
  }
};

template <class F> void for_each_cell(unsigned rows, unsigned cols, F visit) {
  for (unsigned r = 0; r < rows; ++r)
    for (unsigned c = 0; c < cols; ++c) visit(r, c);
}

KERNEL times_transposed(const View<float> &out, const View<float> &a, const View<float> &b) {
  for_each_cell(out.rows, out.cols, [&](unsigned r, unsigned c) {
    const auto left = a.row(r), right = b.row(c);
    out.row(r)[c] = std::inner_product(left.begin(), left.end(), right.begin(), 0.0f);
  });
}

static void run(unsigned n, unsigned m, unsigned k) {
  const View<float> a{(float *)floats(n * k), n, k}, b{(float *)floats(m * k), m, k}, out{(float *)floats(n * m), n, m};
  TIMED(times_transposed(out, a, b));
  digest("out", out.data, n * m * sizeof(float));
}

MAIN(800, 900, 700)
