// RUN: %cc -O3 -g -march=native %s -o plain && ./plain >wanted
// RUN: %cc -O3 -g -march=native %load -mllvm -hedra-stats %s -o new && ./new 2>&1 >got | sort -t: -k3n && cmp wanted got
#include "../harness.h"

KERNEL product(int n, int stride, double *c, const double *a, const double *b) {
  // CHECK: overlap.c:[[@LINE+1]]: 1 optimized, 1 too small, 2 failed ({{a overlaps c|c overlaps a}})
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i * stride + j] += a[i * n + k] * b[k * n + j] / 64;
}

struct grid {
  long rows, cols, *cells;
};

KERNEL fill(struct grid *g) {
  // CHECK: overlap.c:[[@LINE+1]]: 1 optimized, 0 too small, 1 failed ({{.*}} overlaps a size or a pointer)
  for (long c = 0; c < g->cols; c++)
    for (long r = 1; r < g->rows; r++) g->cells[r * 600 + c] = g->cells[(r - 1) * 600 + c] % 500 + 7;
}

KERNEL columns(int n, double **rows) {
  // CHECK: overlap.c:[[@LINE+1]]: 1 optimized, 0 too small, 1 failed (rows overlap)
  for (int c = 0; c < n; c++)
    for (int r = 1; r < n; r++) rows[r][c] += rows[r - 1][c] / 2;
}

static void run(int n, int side, int unused) {
  double *a = doubles(n * n), *b = doubles(n * n), *c = doubles(2 * n * n);
  product(n, n, c, a, b);
  product(3, 3, c, a, b);
  product(n, n - 1, c, a, b);
  product(n, n, c, c + n * n - 1, b);
  DIGEST(c, 2 * n * n);

  long *cells = calloc(600 * 600, sizeof *cells);
  fill(&(struct grid){600, 600, cells});
  // This grid's sizes lie among its own cells.
  struct grid *inside = (struct grid *)(cells + 600 * 300 + 10);
  *inside = (struct grid){600, 12, cells};
  inside->cols = 590, cells[600 * 299 + 10] = 493, cells[11] = 500 - 7 * 300 % 500 + 12;
  fill(inside);
  inside->cells = 0;
  DIGEST(cells, 600 * 600);

  double **rows = malloc(side * sizeof *rows), *all = doubles(side * side);
  for (int r = 0; r < side; r++) rows[r] = all + r * 7 % side * side;
  columns(side, rows);
  rows[side / 2] = rows[3] + 1;
  columns(side, rows);
  DIGEST(all, side * side);
}

MAIN(70, 601, 0)
