// `errno` is memory: a nest may name it, or be handed its address.
// SAME:
// CHECK: failed (an array or a size is errno)
// RUN: %cc -O3 %load -Rpass-missed=hedra -c %s
// CHECK: the loops use `errno`
#include "../harness.h"
#include <errno.h>

KERNEL named(int n, int m, double a[n][m], int *failures) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) {
      errno = 0;
      a[i][j] = log(a[i][j] - 0.5);
      failures[j] += errno == EDOM;
    }
}

KERNEL handed(int n, int m, double a[n][m], int seen[n][m], const int *status) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) a[i][j] = sqrt(a[i][j] - 0.1), seen[i][j] = *status;
}

static void run(int n, int m, int unused) {
  int *failures = calloc(m, 8), *seen = calloc(n * m, 8), other = 5;
  named(n, m, doubles(n * m), failures), DIGEST(failures, m);
  errno = 0, handed(n, m, doubles(n * m), (void *)seen, &errno), DIGEST(seen, n * m);
  errno = 0, handed(n, m, doubles(n * m), (void *)seen, &other), DIGEST(seen, n * m);
}

MAIN(0, 0, 0)
