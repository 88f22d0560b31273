// Kinds of nests that other loop optimizers have miscompiled.
// SAME:
#include "../harness.h"

struct sizes {
  unsigned char rows;
  short cols;
  long stride;
  union { int narrow; long wide; } shift;
};

// The guard loads sizes of several widths, and one cell with two.
KERNEL widths(const struct sizes *s, long *a) {
  for (int j = 0; j < s->cols; j++)
    for (int i = 1; i < s->rows; i++) a[i * s->stride + j] = a[(i - 1) * s->stride + j] + s->shift.narrow + (s->shift.wide >> 32);
}

KERNEL assumed(int n, int m, double a[n][m]) {
  for (int j = 0; j < m; j++)
    for (int i = 1; i < n; i++) {
      __builtin_assume(i < n && a[i][j] < 1e300);
      a[i][j] += a[i - 1][j];
    }
}

// The region replaces the base pointer that it stores through.
KERNEL rebased(int n, double **base, double *other) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) {
      (*base)[i * n + j] += 1;
      if (i + j == n) *base = other;
    }
}

// The index always wraps, so no guard could pass.
KERNEL wrapping(int n, int a[][256]) {
  for (int j = 0; j < 300; j++)
    for (int i = 0; i < n; i++) a[i][(unsigned char)(j + 100)] += j;
}

KERNEL left_over(int n, int m, const double a[n][m], double out[3]) {
  double last = -1, sum = 0;
  int i = -1, j;
  for (j = 0; j < m; j++)
    for (i = 0; i < n; i++) last = a[i][j], sum += last;
  out[0] = last, out[1] = sum, out[2] = 1000 * i + j;
}

// A cell of an array that lives for one trip looks invariant, but holds nothing before the loops.
KERNEL scoped(int n, int m, double a[n][m]) {
  for (int j = 0; j < m; j++) {
    long local[200];
    for (int i = 0; i < 200; i++) local[i] = 12329 + i + j;
    if (local[13] == 12345) return;
    for (int i = 0; i < n; i++) a[i][j] += local[i];
  }
}

static void run(int n, int m, int unused) {
  long *cells = calloc(n * (m + 1), sizeof *cells);
  widths(&(struct sizes){n, m, m + 1, {.wide = 0x500000007}}, cells), DIGEST(cells, n * (m + 1));
  double *a = doubles(n * m), *first = doubles(n * n), *second = doubles(n * n), *base = first, out[3];
  assumed(n, m, (void *)a), DIGEST(a, n * m);
  rebased(n, &base, second), DIGEST(first, n * n), DIGEST(second, n * n);
  void *table = calloc(n, 1024);
  wrapping(n, table), DIGEST(table, n * 128);
  left_over(n, m, (void *)a, out), DIGEST(out, 3);
  scoped(n, m, (void *)a), DIGEST(a, n * m);
}

MAIN(200, 300, 0)
