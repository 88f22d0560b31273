// Flat subscripts whose rows are easy to mistake. Each guard must pass.
// SAME:
// CHECK-NOT: leaves its row
#include "../harness.h"

KERNEL padded(int nx, int ny, int nz, double *u) {
  for (int i = 1; i <= nx; i++)
    for (int j = 1; j <= ny; j++)
      for (int k = 1; k <= nz; k++) u[(k * (ny + 2) + j) * (nx + 2) + i] += u[((k - 1) * (ny + 2) + j + 1) * (nx + 2) + i];
}

KERNEL mirrored(int n, int m, double *u) {
  for (int j = 0; j < m; j++)
    for (int i = 1; i < n; i++) u[i * m + j] -= u[(i - 1) * m + m - 1 - j];
}

KERNEL red(int n, int m, double *u) {
  for (int i = 1; i < n - 1; i++)
    for (int j = 1 + i % 2; j < m + 3; j += 2) u[i * (m + 4) + j] += u[(i - 1) * (m + 4) + j] * u[i * (m + 4) + j + 1];
}

static void run(int n, int m, int k) {
  double *u = doubles((n + 2) * (m + 4) * (k + 2));
  padded(n, m, k, u), mirrored(n, m, u), red(n, m, u);
  DIGEST(u, (n + 2) * (m + 4) * (k + 2));
}

MAIN(0, 0, 0)
