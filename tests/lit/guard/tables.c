// The guard reads just the entries of a table that the loops read. The others are null here.
// SAME:
// CHECK-NOT: {{[1-9][0-9]*}} failed
// RUN: %cc -O3 %load -mllvm -hedra-always -Rpass=hedra -Rpass-missed=hedra -c %s
// CHECK-NOT: tables.c:{{[12]?[0-9]}}:{{.*}}left
#include "../harness.h"

KERNEL but_one(int n, int m, int p, int skipped, double ***a) {
  for (int i = 0; i < n; i++)
    if (i != skipped)
      for (int k = 0; k < p; k++)
        for (int j = 0; j < m; j++) a[i][j][k] *= 3;
}

KERNEL pyramid(int n, int p, double ***a) {
  for (int k = 0; k < p; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j <= i; j++) a[i][j][k] += k;
}

KERNEL two_of_three(int n, int p, double **rows) {
  for (int k = 0; k < p; k++)
    for (int i = 0; i < n; i++)
      if (i % 3) rows[i][k] -= 1;
}

// Plane `i` has `m + slope * i` rows, and then a null entry.
static double ***planes(int n, int m, int slope, int p, double *cells) {
  double ***a = calloc(n, sizeof *a);
  for (int i = 0; i < n; i++) {
    a[i] = calloc(m + slope * i + 1, sizeof **a);
    for (int j = 0; j < m + slope * i; j++) a[i][j] = cells, cells += p;
  }
  return a;
}

static void run(int n, int m, int p) {
  n += 3;
  double *cells = doubles(n * (n + m) * p), ***a = planes(n, m, 0, p, cells);
  a[n / 2] = NULL, but_one(n, m, p, n / 2, a);
  pyramid(n, p, planes(n, 1, 1, p, cells));
  double **rows = planes(1, n, 0, p, cells)[0];
  for (volatile int i = 0; i < n; i += 3) rows[i] = NULL;
  two_of_three(n, p, rows), DIGEST(cells, n * (n + m) * p);
}

MAIN(0, 0, 0)
