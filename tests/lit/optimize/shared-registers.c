// Neighbouring rows of a block read one cell in two statements, whose lanes differ at a border.
// SAME:
#include "../harness.h"

enum { W = 128 };

KERNEL shifted(int n, int m, int steps, float a[][W], const float b[][W], const float *x) {
  for (int t = 0; t < steps; t++) {
    for (int j = 0; j < n; j++)
      for (int i = 0; i < n; i++) a[i][j + 1] += b[i + 1][j + 1] * x[t];
    for (int j = 0; j < m; j++)
      for (int i = 0; i < m; i++) a[i + 1][j] += b[i + 1][j] - x[t];
  }
}

static void run(int n, int m, int steps) {
  void *a = floats(W * W);
  shifted(n, m, steps, a, floats(W * W), floats(steps)), DIGEST(a, W * W / 2);
}

MAIN(0, 0, 0)
