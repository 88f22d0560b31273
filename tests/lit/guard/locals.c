// Local arrays whose lifetimes start or end among the loops. Every guard must pass.
// SAME:
// CHECK-NOT: {{[1-9][0-9]*}} failed
// RUN: %cc -O3 %load -mllvm -hedra-always -Rpass=hedra -fno-caret-diagnostics -c %s
#include "../harness.h"

enum { SIDE = 70, BINS = 150 };

// Written flat, and read by columns.
KERNEL tiles(int n, const double *in, double *out) {
  // CHECK: :[[@LINE+1]]:{{.*}}optimized
  for (int t = 0; t < n; t++) {
    double tile[SIDE * SIDE];
    for (int at = 0; at < SIDE * SIDE; at++) tile[at] = in[t + at] * 0.5;
    for (int x = 0; x < SIDE; x++)
      for (int y = 0; y < SIDE; y++) out[(t * SIDE + x) * SIDE + y] = tile[y * SIDE + x];
  }
}

// Inlined twice, `totals` ends and starts again between two nests, and holds values before and after both.
static inline void accumulate(int n, const double a[][BINS], const double *seed, double *out) {
  double totals[BINS];
  memcpy(totals, seed, sizeof totals);
  for (int bin = 0; bin < BINS; bin++)
    for (int i = 0; i < n; i++) totals[bin] -= a[i][bin];
  memcpy(out, totals, sizeof totals);
}

KERNEL twice(int n, const double a[][BINS], const double *seed, double *out) {
  accumulate(n, a, seed, out);
  accumulate(n, a, seed + 1, out + BINS);
}

// The data picks the cells of the local array.
KERNEL ranks(int n, const unsigned char *in, int *out) {
  // CHECK: :[[@LINE+1]]:{{.*}}optimized
  for (int i = 0; i < n; i++) {
    int counts[256];
    for (int at = 0; at < 256; at++) counts[at] = at + i;
    for (int at = 0; at < 200; at++) out[i * 200 + at] = counts[in[i + at]];
  }
}

static void run(int n, int unused, int also_unused) {
  double *out = doubles(n * SIDE * SIDE);
  tiles(n, doubles(n + SIDE * SIDE), out), DIGEST(out, n * SIDE * SIDE);
  twice(n, doubles(n * BINS), doubles(BINS + 1), out), DIGEST(out, 2 * BINS);
  ranks(n, doubles(n + 200), (int *)out), DIGEST(out, n * 100);
}

MAIN(0, 0, 0)
