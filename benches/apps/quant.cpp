// A pointwise convolution on 8-bit planes, with a scale for each output channel and a rounded 8-bit result.
#include "../kernels/bench.h"
#include <algorithm>
#include <vector>

struct Pointwise {
  int inputs, outputs;
  std::vector<int8_t> weights;
  std::vector<float> scales;

  __attribute__((noinline)) void apply(const int8_t *in, int8_t *out, int pixels) const {
    for (int o = 0; o < outputs; ++o)
      for (int p = 0; p < pixels; ++p) {
        int32_t total = 0;
        for (int i = 0; i < inputs; ++i) total += int32_t(weights[o * inputs + i]) * in[i * pixels + p];
        out[o * pixels + p] = int8_t(std::clamp(int(rintf(total * scales[o])), -128, 127));
      }
  }
};

static void run(int pixels, int inputs, int outputs) {
  Pointwise layer{inputs, outputs, std::vector<int8_t>(inputs * outputs), std::vector<float>(outputs)};
  std::vector<int8_t> in(inputs * pixels), out(outputs * pixels);
  for (auto *bytes : {&layer.weights, &in}) std::generate(bytes->begin(), bytes->end(), next_bits);
  for (float &scale : layer.scales) scale = (1 + next_bits() % 100) * 1e-5f;
  TIMED(layer.apply(in.data(), out.data(), pixels));
  digest("out", out.data(), out.size());
}

MAIN(5000, 320, 256)
