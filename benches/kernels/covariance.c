// The covariance matrix of m variables, each observed n times.
#include "bench.h"

KERNEL covariance(int m, int n, double data[n][m], double cov[m][m], double mean[m]) {
  for (int j = 0; j < m; j++) {
    mean[j] = 0;
    for (int i = 0; i < n; i++) mean[j] += data[i][j];
    mean[j] /= n;
  }
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) data[i][j] -= mean[j];
  for (int i = 0; i < m; i++)
    for (int j = i; j < m; j++) {
      cov[i][j] = 0;
      for (int k = 0; k < n; k++) cov[i][j] += data[k][i] * data[k][j];
      cov[i][j] /= n - 1.0;
      cov[j][i] = cov[i][j];
    }
}

static void run(int m, int n, int unused) {
  n++;
  void *data = doubles(n * m), *cov = doubles(m * m), *mean = doubles(m);
  TIMED(covariance(m, n, data, cov, mean));
  DIGEST(cov, m * m), DIGEST(data, n * m);
}

MAIN(600, 700, 0)
