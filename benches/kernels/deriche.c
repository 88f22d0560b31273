// Deriche's recursive smoothing filter: forwards and backwards along rows, then along columns.
#include "bench.h"

KERNEL deriche(int w, int h, float alpha, float in[w][h], float out[w][h], float ahead[w][h], float back[w][h]) {
  float e = expf(-alpha), e2 = expf(-2 * alpha), gain = (1 - e) * (1 - e) / (1 + 2 * alpha * e - e2);
  float a1 = gain, a2 = gain * e * (alpha - 1), a3 = gain * e * (alpha + 1), a4 = -gain * e2, b1 = 2 * e, b2 = -e2;
  for (int i = 0; i < w; i++) {
    float x1 = 0, y1 = 0, y2 = 0;
    for (int j = 0; j < h; j++) {
      ahead[i][j] = a1 * in[i][j] + a2 * x1 + b1 * y1 + b2 * y2;
      x1 = in[i][j], y2 = y1, y1 = ahead[i][j];
    }
  }
  for (int i = 0; i < w; i++) {
    float x1 = 0, x2 = 0, y1 = 0, y2 = 0;
    for (int j = h - 1; j >= 0; j--) {
      back[i][j] = a3 * x1 + a4 * x2 + b1 * y1 + b2 * y2;
      x2 = x1, x1 = in[i][j], y2 = y1, y1 = back[i][j];
    }
  }
  for (int i = 0; i < w; i++)
    for (int j = 0; j < h; j++) out[i][j] = ahead[i][j] + back[i][j];
  for (int j = 0; j < h; j++) {
    float x1 = 0, y1 = 0, y2 = 0;
    for (int i = 0; i < w; i++) {
      ahead[i][j] = a1 * out[i][j] + a2 * x1 + b1 * y1 + b2 * y2;
      x1 = out[i][j], y2 = y1, y1 = ahead[i][j];
    }
  }
  for (int j = 0; j < h; j++) {
    float x1 = 0, x2 = 0, y1 = 0, y2 = 0;
    for (int i = w - 1; i >= 0; i--) {
      back[i][j] = a3 * x1 + a4 * x2 + b1 * y1 + b2 * y2;
      x2 = x1, x1 = out[i][j], y2 = y1, y1 = back[i][j];
    }
  }
  for (int i = 0; i < w; i++)
    for (int j = 0; j < h; j++) out[i][j] = ahead[i][j] + back[i][j];
}

static void run(int w, int h, int unused) {
  void *in = floats(w * h), *out = floats(w * h), *ahead = floats(w * h), *back = floats(w * h);
  TIMED(deriche(w, h, 0.25f, in, out, ahead, back));
  digest("out", out, sizeof(float) * w * h), digest("back", back, sizeof(float) * w * h);
}

MAIN(4096, 2160, 0)
