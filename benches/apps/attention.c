// Attention over all keys, in C: a head is a block of its own, and the weights of one query live on the stack.
#include "../kernels/bench.h"

KERNEL attend(size_t heads, size_t length, size_t dim, const float *q, const float *k, const float *v, float *out) {
  float weight[length];
  for (size_t h = 0; h < heads; h++) {
    const float *keys = k + h * length * dim, *values = v + h * length * dim;
    for (size_t i = 0; i < length; i++, q += dim, out += dim) {
      float peak = -INFINITY, norm = 0;
      for (size_t j = 0; j < length; j++) {
        float logit = 0;
        for (size_t d = 0; d < dim; d++) logit += q[d] * keys[j * dim + d];
        weight[j] = logit * 0.125f;
        if (weight[j] > peak) peak = weight[j];
      }
      for (size_t j = 0; j < length; j++) {
        weight[j] = expf(weight[j] - peak);
        norm += weight[j];
      }
      for (size_t d = 0; d < dim; d++) out[d] = 0;
      for (size_t j = 0; j < length; j++)
        for (size_t d = 0; d < dim; d++) out[d] += weight[j] / norm * values[j * dim + d];
    }
  }
}

static void run(int length, int dim, int heads) {
  size_t count = (size_t)length * dim * heads;
  float *q = floats(count), *k = floats(count), *v = floats(count), *out = floats(count);
  TIMED(attend(heads, length, dim, q, k, v, out));
  digest("out", out, count * sizeof *out);
}

MAIN(900, 64, 8)
