// Reorders a batch of feature maps from channel-first to channel-last, and takes the adjoint of a complex matrix.
#include "../kernels/bench.h"
#include <complex>
#include <vector>

KERNEL channels_last(const float *from, float *to, long batch, long channels, long pixels) {
  for (long n = 0; n < batch; ++n)
    for (long p = 0; p < pixels; ++p)
      for (long c = 0; c < channels; ++c) *to++ = from[(n * channels + c) * pixels + p];
}

KERNEL adjoint(const std::vector<std::complex<double>> &in, std::vector<std::complex<double>> &out, int n) {
  for (int i = 0; i < n; ++i)
    for (int j = 0; j < n; ++j) out[j * n + i] = std::conj(in[i * n + j]);
}

static void run(int n, int channels, int batch) {
  const long pixels = 4 * n, count = batch * channels * pixels;
  float *from = (float *)floats(count), *to = (float *)floats(count);
  const auto *values = (std::complex<double> *)doubles(2 * n * n);
  std::vector<std::complex<double>> in(values, values + n * n), out(n * n);
  for (int repeat = 0; repeat < 4; ++repeat) {
    TIMED(channels_last(from, to, batch, channels, pixels));
    TIMED(adjoint(in, out, n));
  }
  digest("maps", to, count * sizeof *to);
  digest("adjoint", out.data(), out.size() * sizeof out[0]);
}

MAIN(2048, 256, 6)
