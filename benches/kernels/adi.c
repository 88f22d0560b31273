// Heat diffusion by alternating directions: a tridiagonal solve per column, then per row.
#include "bench.h"

KERNEL adi(int n, int steps, double u[n][n], double v[n][n], double p[n][n], double q[n][n]) {
  double h = 1.0 / n, dt = 1.0 / steps, rx = 2 * dt / (h * h), ry = dt / (h * h);
  double a = -rx / 2, b = 1 + rx, c = a, d = -ry / 2, e = 1 + ry, f = d;
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++) {
      v[0][i] = 1;
      p[i][0] = 0;
      q[i][0] = v[0][i];
      for (int j = 1; j < n - 1; j++) {
        p[i][j] = -c / (a * p[i][j - 1] + b);
        q[i][j] = (-d * u[j][i - 1] + (1 + 2 * d) * u[j][i] - f * u[j][i + 1] - a * q[i][j - 1]) / (a * p[i][j - 1] + b);
      }
      v[n - 1][i] = 1;
      for (int j = n - 2; j >= 1; j--) v[j][i] = p[i][j] * v[j + 1][i] + q[i][j];
    }
    for (int i = 1; i < n - 1; i++) {
      u[i][0] = 1;
      p[i][0] = 0;
      q[i][0] = u[i][0];
      for (int j = 1; j < n - 1; j++) {
        p[i][j] = -f / (d * p[i][j - 1] + e);
        q[i][j] = (-a * v[i - 1][j] + (1 + 2 * a) * v[i][j] - c * v[i + 1][j] - d * q[i][j - 1]) / (d * p[i][j - 1] + e);
      }
      u[i][n - 1] = 1;
      for (int j = n - 2; j >= 1; j--) u[i][j] = p[i][j] * u[i][j + 1] + q[i][j];
    }
  }
}

static void run(int n, int steps, int unused) {
  void *u = doubles(n * n), *v = doubles(n * n), *p = doubles(n * n), *q = doubles(n * n);
  TIMED(adi(n, steps, u, v, p, q));
  DIGEST(u, n * n), DIGEST(v, n * n), DIGEST(q, n * n);
}

MAIN(1000, 40, 0)
