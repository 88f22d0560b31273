// Blocks that the author has made are taken apart, where the copies in them are alike and independent.
// SAME:
// RUN: %cc -O3 -march=native %load -Rpass=hedra -fno-caret-diagnostics -c %s
#include "../harness.h"

KERNEL by_rows(int n, int m, int depth, const float *x, const float *w, const float *shift, float *y) {
  const int block = 4;
  // CHECK: :[[@LINE+1]]:{{.*}} packed
  for (int first = 0; first < n; first += block)
    for (int u = 0; u < m; u++) {
      float sums[block];
      for (int r = 0; r < block; r++) sums[r] = shift ? shift[u] : 0;
      for (int d = 0; d < depth; d++)
        for (int r = 0; r < block; r++) sums[r] += x[(first + r) * depth + d] * w[u * depth + d];
      for (int r = 0; r < block; r++) y[(first + r) * m + u] = sums[r];
    }
}

KERNEL both_ways(int n, int m, int depth, const float *x, const float *w, float *y) {
  // CHECK: :[[@LINE+1]]:{{.*}} packed
  for (int i = 0; i + 1 < n; i += 2)
    for (int j = 0; j + 1 < m; j += 2) {
      float a = 0, b = 0, c = 0, d = 0;
      for (int k = 0; k < depth; k++) {
        a += x[i * depth + k] * w[j * depth + k], b += x[i * depth + k] * w[(j + 1) * depth + k];
        c += x[(i + 1) * depth + k] * w[j * depth + k], d += x[(i + 1) * depth + k] * w[(j + 1) * depth + k];
      }
      y[i * m + j] += a, y[i * m + j + 1] += b, y[(i + 1) * m + j] += c, y[(i + 1) * m + j + 1] += d;
    }
}

KERNEL unlike(int n, int m, int depth, const float *x, const float *w, float *y) {
  for (int i = 0; i < n; i += 2)
    for (int j = 0; j < m; j++) {
      float a = 0, b = 0;
      for (int k = 0; k < depth; k++) a += x[i * depth + k] + w[j * depth + k], b += x[(i + 1) * depth + k] - w[j * depth + k];
      y[i * m + j] = a, y[(i + 1) * m + j] = b;
    }
}

// Each row takes from the next what that has reached so far.
KERNEL entwined(int n, int m, int depth, const float *w, float *y) {
  for (int i = 0; i + 2 < n; i += 2)
    for (int k = 0; k < depth; k++)
      for (int j = 0; j < m; j++) {
        y[i * m + j] = y[(i + 1) * m + j] * w[k * m + j];
        y[(i + 1) * m + j] = y[(i + 2) * m + j] * w[k * m + j];
      }
}

KERNEL wide(int n, int m, int depth, const float *x, const float *w, float *y) {
  enum { BLOCK = 40 };
  for (int first = 0; first + BLOCK <= n; first += BLOCK)
    for (int u = 0; u < m; u++) {
      float sums[BLOCK] = {0};
      for (int d = 0; d < depth; d++)
        for (int r = 0; r < BLOCK; r++) sums[r] += x[(first + r) * depth + d] * w[u * depth + d];
      for (int r = 0; r < BLOCK; r++) y[(first + r) * m + u] = sums[r];
    }
}

enum { DEPTH = 24, COLUMNS = 48 };
KERNEL fixed_rows(int n, const float *x, const float *w, float *y) {
  for (int first = 0; first < n; first += 4)
    for (int u = 0; u < COLUMNS; u++) {
      float sums[4] = {0};
      for (int d = 0; d < 4 * DEPTH; d++)
        for (int r = 0; r < 4; r++) sums[r] += x[(first + r) * 4 * DEPTH + d] * w[u * 4 * DEPTH + d];
      for (int r = 0; r < 4; r++) y[(first + r) * COLUMNS + u] = sums[r];
    }
}

static void run(int blocks, int m, int depth) {
  int n = 4 * blocks;
  size_t cells = (size_t)(n + m + COLUMNS) * (m + depth + 4 * DEPTH);
  float *x = floats(cells), *w = floats(cells), *y = floats(cells);
  by_rows(n, m, depth, x, w, depth % 2 ? NULL : w, y), digest("by_rows", y, 4 * cells);
  both_ways(n, m, depth, x, w, y), digest("both_ways", y, 4 * cells);
  unlike(n, m, depth, x, w, y), digest("unlike", y, 4 * cells);
  entwined(n, m, depth % 5, w, y), digest("entwined", y, 4 * cells);
  wide(n, m, depth, x, w, y), digest("wide", y, 4 * cells);
  fixed_rows(n, x, w, y), digest("fixed_rows", y, 4 * cells);
}

MAIN(0, 0, 0)
