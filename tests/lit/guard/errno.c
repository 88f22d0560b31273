// `errno` ends as the last call in the source's order leaves it.
// SAME:
#include "../harness.h"
#include <errno.h>

KERNEL logs(int n, int m, double a[n][m]) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) a[i][j] = log(a[i][j]);
}

KERNEL roots(int n, int m, double a[n][m]) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) a[i][j] = fmax(sqrt(a[i][j]), 0);
}

static void run(int n, int m, int unused) {
  double *a = doubles(n * m), *b = doubles(n * m);
  a[m - 1] = 0, a[(n - 1) * m] = -1, b[n * m / 2] -= n % 2;
  errno = 0, logs(n, m, (void *)a);
  printf("%d\n", errno);
  errno = 0, roots(n, m, (void *)b);
  printf("%d\n", errno);
  DIGEST(b, n * m);
}

MAIN(0, 0, 0)
