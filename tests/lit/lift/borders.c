// Clamped, mirrored and periodic borders.
// SAME:
// RUN: %cc -O3 -march=native %load -Rpass=hedra -fno-caret-diagnostics -c %s
#include "../harness.h"

static int clamp(int v, int n) { return v < 0 ? 0 : v >= n ? n - 1 : v; }
static int mirror(int v, int n) { return v < 0 ? -v - 1 : v >= n ? 2 * n - 1 - v : v; }

KERNEL clamped(int h, int w, float out[h][w], const float in[h][w]) {
  // CHECK: :[[@LINE+1]]:{{.*}} vectorized
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      float sum = 0;
      for (int v = -2; v <= 2; v++)
        for (int u = -2; u <= 2; u++) sum += (9 - u * u - v * v) * in[clamp(y + v, h)][clamp(x + u, w)];
      out[y][x] = sum;
    }
}

KERNEL mirrored(int h, int w, int reach, float out[h][w], const float in[h][w]) {
  // CHECK: :[[@LINE+1]]:{{.*}} vectorized
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) {
      float sum = 0;
      for (int u = -reach; u <= reach; u++) sum += in[y][mirror(x + u, w)];
      out[y][x] = sum;
    }
}

KERNEL periodic(int h, int w, float out[h][w], const float in[h][w]) {
  // CHECK: :[[@LINE+1]]:{{.*}} vectorized
  for (int y = 0; y < h; y++)
    for (int x = 0; x < w; x++) out[y][x] = in[y][(x + 1) % w] + in[y][(x + w - 1) % w] - in[(y + 1) % h][x];
}

static void run(int h, int w, int reach) {
  void *a = floats(h * w), *b = floats(h * w);
  clamped(h, w, b, a), mirrored(h, w, reach % w, a, b), periodic(h, w, b, a);
  digest("b", b, h * w * sizeof(float));
}

MAIN(0, 0, 0)
