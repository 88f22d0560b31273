// One step of a tensor network: two three-index tensors share one index, in a class that hides the strides.
#include "../kernels/bench.h"
#include <array>
#include <vector>

template <std::size_t Rank> class Tensor {
public:
  template <class... Extents> explicit Tensor(Extents... each) : extents{std::size_t(each)...}, cells((each * ...)) {
    for (double &cell : cells) cell = (next_bits() >> 11) * 0x1p-53;
  }
  template <class... Indices> double &operator()(Indices... indices) {
    std::size_t at = 0, axis = 0;
    ((at = at * extents[axis++] + indices), ...);
    return cells[at];
  }
  std::array<std::size_t, Rank> extents;
  std::vector<double> cells;
};

KERNEL join(Tensor<4> &out, Tensor<3> &left, Tensor<3> &right) {
  for (std::size_t a = 0; a != out.extents[0]; ++a)
    for (std::size_t s = 0; s != out.extents[1]; ++s)
      for (std::size_t t = 0; t != out.extents[2]; ++t)
        for (std::size_t b = 0; b != out.extents[3]; ++b) {
          out(a, s, t, b) = 0;
          for (std::size_t m = 0; m != left.extents[0]; ++m) out(a, s, t, b) += left(m, a, s) * right(t, m, b);
        }
}

static void run(int bond, int inner, int site) {
  site = 1 + site % 8;
  Tensor<3> left(inner, bond, site), right(site, inner, bond);
  Tensor<4> out(bond, site, site, bond);
  TIMED(join(out, left, right));
  digest("out", out.cells.data(), out.cells.size() * sizeof(double));
}

MAIN(220, 260, 5)
