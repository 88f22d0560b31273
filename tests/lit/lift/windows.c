// Patches are gathered by new code where the window's step is 1, and by the original where it is not.
// SAME:
// CHECK: {{[1-9][0-9]*}} optimized, 0 too small, {{[1-9][0-9]*}} failed
// RUN: %cc -O3 -march=native %load -Rpass=hedra -fno-caret-diagnostics -c %s
#include "../harness.h"

KERNEL patch(int rows, int columns, int step, int down, int across, int height, int width, const float *image, float *out) {
  for (int y = 0; y < rows; y++)
    for (int x = 0; x < columns; x++) {
      int v = y * step + down, u = x * step + across;
      out[y * columns + x] = v < 0 || u < 0 || v >= height || u >= width ? 0 : image[v * width + u];
    }
}

typedef struct { int step, margin, side; } Window;

KERNEL line(const Window *window, int rows, int columns, const float *image, float *out) {
  // CHECK: :[[@LINE+1]]:{{.*}} vectorized
  for (int y = 0; y < rows; y++)
    for (int x = 0; x < columns; x++) {
      int u = x * window->step - window->margin;
      out[y * columns + x] = (unsigned)u < (unsigned)window->side ? image[y * window->side + u] : 0;
    }
}

static void run(int height, int width, int unused) {
  float *image = floats(height * width), *out = floats(height * width);
  for (volatile int step = -1; step <= 2; step++)
    for (int shift = -3; shift <= 3; shift++) {
      patch(height, width, step, shift / 2, shift, height, width, image, out);
      digest("out", out, sizeof *out * height * width);
      line(&(Window){step, shift, width}, height, width, image, out);
      digest("line", out, sizeof *out * height * width);
    }
}

MAIN(0, 0, 0)
