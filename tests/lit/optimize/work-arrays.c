// A work array gets a copy for each trip, although a test on data decides some of its last values.
// SAME:
// RUN: %cc -O3 -march=native %load -mllvm -hedra-always -Rpass=hedra -c %s
// CHECK: work array
#include "../harness.h"

KERNEL flagged(int n, int m, const double a[m][n], double b[m][n], double *work, const double *test) {
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < m; j++) work[j] = a[j][i] * 3;
    for (int j = 0; j < m; j++) b[j][i] -= work[m - 1 - j];
    if (i == n - 1 && test[i] > 0.5) work[m] = test[i];
  }
}

KERNEL patched(int n, int m, const double a[m][n], double b[m][n], double *work, const double *test) {
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < m; j++) work[j] = a[j][i] * 3;
    if (test[i] > 0.5) work[0] += test[i];
    for (int j = 0; j < m; j++) b[j][i] -= work[m - 1 - j];
  }
}

static void run(int n, int m, int unused) {
  double *b = doubles(n * m), *work = doubles(m + 1);
  flagged(n, m, doubles(n * m), (void *)b, work, doubles(n)), DIGEST(work, m + 1);
  patched(n, m, doubles(n * m), (void *)b, work, doubles(n)), DIGEST(work, m + 1), DIGEST(b, n * m);
}

MAIN(0, 0, 0)
