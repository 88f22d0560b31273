// Two loops that count through the same rows become one, unless something tells them apart.
// SAME:
// RUN: %cc -O3 -march=native %load -Rpass=hedra -fno-caret-diagnostics -c %s
#include "../harness.h"

KERNEL as_rows(int batch, int len, int m, int n, const float *w, const float *x, float *y) {
  // CHECK: :[[@LINE+1]]:{{.*}} packed
  for (int s = 0; s < batch; s++)
    for (int p = 0; p < len; p++)
      for (int v = 0; v < n; v++) {
        float sum = v;
        for (int u = 0; u < m; u++) sum += w[u * n + v] * x[(s * len + p) * m + u];
        y[(s * len + p) * n + v] = sum;
      }
}

KERNEL as_terms(int batch, int len, int m, int n, const float *x, const float *y, float *w, float *shift) {
  // CHECK: :[[@LINE+1]]:{{.*}} packed
  for (int u = 0; u < m; u++)
    for (int s = 1; s < batch; s++)
      for (int p = 1; p <= len; p++) {
        float g = x[(s * len + p - 1) * m + u];
        if (shift) shift[u] += g;
        for (int v = 0; v < n; v++) w[u * n + v] += y[(s * len + p) * n + v] * g;
      }
}

KERNEL with_gaps(int batch, int len, int m, int n, const float *w, const float *x, float *y) {
  for (int s = 0; s < batch; s++)
    for (int p = 0; p < len - 1; p++)
      for (int u = 0; u < m; u++)
        for (int v = 0; v < n; v++) y[(s * len + p) * n + v] += w[u * n + v] * x[(s * len + p) * m + u];
}

KERNEL by_position(int batch, int len, int m, int n, const float *w, const float *x, float *y) {
  for (int s = 0; s < batch; s++)
    for (int p = 0; p < len; p++)
      for (int u = 0; u < m; u++)
        for (int v = 0; v < n; v++) y[(s * len + p) * n + v] += w[u * n + v] * x[(s * len + p) * m + u] + p;
}

static void run(int len, int m, int n) {
  int batch = 1 + (len + m) % 4;
  size_t cells = (size_t)(batch * len + m + 1) * (m + n);
  float *x = floats(cells), *w = floats(cells), *y = floats(cells), *shift = floats(m);
  as_rows(batch, len, m, n, w, x, y), digest("as_rows", y, 4 * cells);
  as_terms(batch, len, m, n, x, y, w, n % 2 ? NULL : shift), digest("as_terms", w, 4 * cells), digest("shift", shift, 4 * m);
  with_gaps(batch, len, m, n, w, x, y), digest("with_gaps", y, 4 * cells);
  by_position(batch, len, m, n, w, x, y), digest("by_position", y, 4 * cells);
}

MAIN(0, 0, 0)
