// Blurs an RGB image with a square window of integer weights. Taps beyond a border take the nearest pixel.
#include "../kernels/bench.h"
#include <algorithm>
#include <vector>

struct Pixel {
  uint8_t r, g, b;
};

struct Picture {
  int width, height;
  std::vector<Pixel> pixels;
  Pixel &operator()(int x, int y) { return pixels[y * width + x]; }
};

KERNEL blur(Picture &out, Picture &in, const std::vector<int> &weights, int reach) {
  const int side = 2 * reach + 1;
  for (int y = 0; y < in.height; ++y)
    for (int x = 0; x < in.width; ++x) {
      int r = 0, g = 0, b = 0;
      for (int v = 0; v < side; ++v)
        for (int u = 0; u < side; ++u) {
          const Pixel tap = in(std::clamp(x + u - reach, 0, in.width - 1), std::clamp(y + v - reach, 0, in.height - 1));
          const int weight = weights[v * side + u];
          r += weight * tap.r, g += weight * tap.g, b += weight * tap.b;
        }
      out(x, y) = {uint8_t(r >> 10), uint8_t(g >> 10), uint8_t(b >> 10)};
    }
}

static void run(int width, int height, int reach) {
  reach %= 5;
  Picture in{width, height, std::vector<Pixel>(width * height)}, out = in;
  for (Pixel &pixel : in.pixels) pixel = {uint8_t(next_bits()), uint8_t(next_bits()), uint8_t(next_bits())};
  std::vector<int> weights((2 * reach + 1) * (2 * reach + 1));
  for (int &weight : weights) weight = next_bits() % 40;
  TIMED(blur(out, in, weights, reach));
  digest("out", out.pixels.data(), out.pixels.size() * sizeof(Pixel));
}

MAIN(2400, 1600, 3)
