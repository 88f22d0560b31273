// Loops that LLVM has turned into calls, and calls that the source has.
// SAME:
// CHECK: bulk.c:[[@LINE+4]]: {{[1-9]}} optimized
#include "../harness.h"

KERNEL delay(int steps, int n, int m, double *line, double in[steps][m], double out[steps][m]) {
  for (int t = 0; t < steps; t++) {
    memmove(line + 1, line, (n - 1) * sizeof *line);
    line[0] = in[t][0];
    for (int j = 0; j < m; j++) out[t][j] = 0;
    for (int j = 0; j < m; j++)
      for (int k = 0; k < n; k++) out[t][j] += line[k] * in[t][j];
    for (int j = 0; j < m; j++) in[t][j] = out[t][j];
  }
}

static void run(int steps, int n, int m) {
  void *line = doubles(n), *in = doubles(steps * m), *out = doubles(steps * m);
  delay(steps, n, m, line, in, out);
  DIGEST(line, n);
  DIGEST(in, steps * m);
}

MAIN(0, 0, 0)
