// Where a loop is most of a small nest, short rows run a twin of the nest that tests no size. Both hand out the same values.
// RUN: %cc -O2 -march=x86-64-v3 %load -fno-discard-value-names -S -emit-llvm %s -o - | grep -E '^define|^[a-z0-9._]*\.twin.*:'
// CHECK: @peaks(
// CHECK-NEXT: .twin
// CHECK: @peaks_until(
// CHECK-NEXT: .twin
// CHECK: @ragged_peaks(
// CHECK-NEXT: define
// CHECK: @ragged_peaks.hedra.0(
// RUN: %cc -O2 -march=native %s -lm -o plain && ./plain small > expected
// RUN: %cc -O2 -march=native %load %s -lm -o new && ./new small | diff expected -
// REQUIRES: test $(uname -m) = x86_64
#include "../harness.h"

KERNEL peaks(int n, int m, float *out, const float *x) {
  for (int i = 0; i < n; i++) {
    float most = x[i * m];
    for (int j = 1; j < m; j++)
      if (x[i * m + j] > most) most = x[i * m + j];
    out[i] = most;
  }
}

KERNEL peaks_until(int n, int m, float limit, float *out, const float *x) {
  float most = 0, sum = 0;
  int i = 0;
  for (; i < n; i++) {
    most = x[i * m];
    for (int j = 1; j < m; j++)
      if (x[i * m + j] > most) most = x[i * m + j];
    if ((sum += most) > limit) break;
  }
  out[0] = most, out[1] = sum, out[2] = i;
}

KERNEL ragged_peaks(int n, int m, float *out, const float *x) {
  for (int i = 0; i < n; i++) {
    float most = x[i * m];
    for (int j = 1; j < m - i; j++)
      if (x[i * m + j] > most) most = x[i * m + j];
    out[i] = most;
  }
}

static void run(int n, int length, int unused) {
  for (int m = length; m <= 100 * length; m *= 100) {
    float *x = floats(n * m), *out = floats(n + 3);
    peaks(n, m, out, x), DIGEST(out, n);
    peaks_until(n, m, 9, out, x), DIGEST(out, 3);
    ragged_peaks(n, m, out, x), DIGEST(out, n);
  }
}
MAIN(0, 0, 0)
