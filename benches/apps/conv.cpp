// A convolution with a fixed 3 x 3 window over a padded input, with the channels last.
#include "../kernels/bench.h"
#include <algorithm>
#include <vector>

struct Volume {
  int rows, cols, channels;
  std::vector<float> data;
  Volume(int r, int c, int k) : rows(r), cols(c), channels(k), data(r * c * k) {
    for (float &cell : data) cell = (next_bits() >> 40) * 0x1p-24f - 0.5f;
  }
  float &at(int r, int c, int k) { return data[(r * cols + c) * channels + k]; }
};

KERNEL layer(Volume &out, Volume &in, Volume &filters) {
  for (int r = 0; r < out.rows; ++r)
    for (int c = 0; c < out.cols; ++c)
      for (int f = 0; f < out.channels; ++f) {
        float total = 0;
        for (int dr = 0; dr < 3; ++dr)
          for (int dc = 0; dc < 3; ++dc)
            for (int k = 0; k < in.channels; ++k) total += in.at(r + dr, c + dc, k) * filters.at(f, 3 * dr + dc, k);
        out.at(r, c, f) = std::max(total, 0.0f);
      }
}

static void run(int side, int inputs, int outputs) {
  Volume in(side + 2, side + 2, inputs), filters(outputs, 9, inputs), out(side, side, outputs);
  TIMED(layer(out, in, filters));
  digest("out", out.data.data(), out.data.size() * sizeof(float));
}

MAIN(96, 64, 96)
