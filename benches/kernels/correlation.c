// The correlation matrix of m variables, each observed n times.
#include "bench.h"

KERNEL correlation(int m, int n, double data[n][m], double corr[m][m], double mean[m], double spread[m]) {
  for (int j = 0; j < m; j++) {
    mean[j] = 0;
    for (int i = 0; i < n; i++) mean[j] += data[i][j];
    mean[j] /= n;
  }
  for (int j = 0; j < m; j++) {
    spread[j] = 0;
    for (int i = 0; i < n; i++) spread[j] += (data[i][j] - mean[j]) * (data[i][j] - mean[j]);
    spread[j] = sqrt(spread[j] / n);
    spread[j] = spread[j] <= 0.1 ? 1.0 : spread[j];
  }
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) data[i][j] = (data[i][j] - mean[j]) / (sqrt(n) * spread[j]);
  for (int i = 0; i < m; i++) {
    corr[i][i] = 1;
    for (int j = i + 1; j < m; j++) {
      corr[i][j] = 0;
      for (int k = 0; k < n; k++) corr[i][j] += data[k][i] * data[k][j];
      corr[j][i] = corr[i][j];
    }
  }
}

static void run(int m, int n, int unused) {
  void *data = doubles(n * m), *corr = doubles(m * m), *mean = doubles(m), *spread = doubles(m);
  TIMED(correlation(m, n, data, corr, mean, spread));
  DIGEST(corr, m * m), DIGEST(data, n * m), DIGEST(spread, m);
}

MAIN(600, 700, 0)
