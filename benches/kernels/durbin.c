// The Levinson-Durbin recursion for a symmetric Toeplitz system.
#include "bench.h"

KERNEL durbin(int n, double r[n], double y[n], double z[n]) {
  double alpha = -r[0], beta = 1;
  y[0] = -r[0];
  for (int k = 1; k < n; k++) {
    beta = (1 - alpha * alpha) * beta;
    double sum = 0;
    for (int i = 0; i < k; i++) sum += r[k - i - 1] * y[i];
    alpha = -(r[k] + sum) / beta;
    for (int i = 0; i < k; i++) z[i] = y[i] + alpha * y[k - i - 1];
    for (int i = 0; i < k; i++) y[i] = z[i];
    y[k] = alpha;
  }
}

static void run(int n, int unused, int also_unused) {
  double *r = doubles(n), *y = doubles(n), *z = doubles(n);
  for (int i = 0; i < n; i++) r[i] /= 2 * n;
  TIMED(durbin(n, r, y, z));
  DIGEST(y, n);
}

MAIN(2000, 0, 0)
