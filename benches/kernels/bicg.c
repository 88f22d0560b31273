// The two products of a biconjugate gradient step: q = A p and s = A' r.
#include "bench.h"

KERNEL bicg(int m, int n, double A[n][m], double s[m], double q[n], double p[m], double r[n]) {
  for (int j = 0; j < m; j++) s[j] = 0;
  for (int i = 0; i < n; i++) {
    q[i] = 0;
    for (int j = 0; j < m; j++) {
      s[j] += r[i] * A[i][j];
      q[i] += A[i][j] * p[j];
    }
  }
}

static void run(int m, int n, int unused) {
  void *A = doubles(n * m), *s = doubles(m), *q = doubles(n), *p = doubles(m), *r = doubles(n);
  TIMED(bicg(m, n, A, s, q, p, r));
  DIGEST(s, m), DIGEST(q, n);
}

MAIN(1900, 2100, 0)
