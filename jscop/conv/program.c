// A one-dimensional convolution layer.
#include "../../benches/kernels/bench.h"

KERNEL kernel(long filters, long taps, long width, float out[filters][width], float weights[filters][taps], float *in) {
  for (long f = 0; f < filters; f++)
    for (long x = 0; x < width; x++)
      for (long t = 0; t < taps; t++) out[f][x] += weights[f][t] * in[x + t];
}

static void run(int width, int filters, int taps) {
  void *out = floats(filters * width), *weights = floats(filters * taps), *in = floats(width + taps);
  TIMED(kernel(filters, taps, width, out, weights, in));
  digest("out", out, sizeof(float) * filters * width);
}

MAIN(40000, 128, 127)
