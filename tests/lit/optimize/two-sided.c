// Time steps of a long loop that LLVM vectorizes, with much work on either side of a test, gain nothing from time tiles.
// RUN: %cc -O3 --target=x86_64-linux-gnu -march=znver3 %load -Rpass=hedra -Rpass-missed=hedra -c %s
// CHECK: two-sided.c:[[@LINE+8]]:{{.*}}left the outer loop of this nest alone: no other order
static inline double blend(double a, double b, double c, double d) {
  double p = (a - 2 * b + c) * (a - 4 * b + 3 * c), q = (b - 2 * c + d) * (3 * b - 4 * c + d), r = (a - d) * (b - c);
  double u = 0.1 / (1e-6 + p * p), v = 0.6 / (1e-6 + q * q), w = 0.3 / (1e-6 + r * r);
  return (u * (2 * a - 7 * b + 11 * c) + v * (5 * c - b + 2 * d) + w * (2 * b + 5 * c - d)) / (6 * (u + v + w));
}

void carry(long steps, long n, double wind[restrict n][n], double q[restrict n][n], double flux[restrict n][n]) {
  for (long t = 0; t < steps; t++) {
    for (long j = 0; j < n; j++)
      for (long i = 2; i < n - 3; i++)
        if (wind[j][i] >= 0) flux[j][i] = wind[j][i] * blend(q[j][i - 2], q[j][i - 1], q[j][i], q[j][i + 1]);
        else flux[j][i] = wind[j][i] * blend(q[j][i + 3], q[j][i + 2], q[j][i + 1], q[j][i]);
    for (long j = 0; j < n; j++)
      for (long i = 3; i < n - 3; i++) q[j][i] -= 0.1 * (flux[j][i] - flux[j][i - 1]);
  }
}
