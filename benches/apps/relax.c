// Gauss-Seidel sweeps with a coefficient for each cell, over row pointers. It returns the largest change.
#include "../kernels/bench.h"

struct grid {
  int rows, cols;
  double **u, **source, **conductance;
};

__attribute__((noinline)) double sweep(struct grid *g) {
  double largest = 0;
  for (int r = 1; r + 1 < g->rows; r++)
    for (int c = 1; c + 1 < g->cols; c++) {
      double around = g->u[r][c - 1] + g->u[r][c + 1] + g->u[r - 1][c] + g->u[r + 1][c];
      double next = (g->conductance[r][c] * around + g->source[r][c]) / (4 * g->conductance[r][c] + 1);
      largest = fmax(largest, fabs(next - g->u[r][c]));
      g->u[r][c] = next;
    }
  return largest;
}

static double **table(int rows, int cols) {
  double **each = malloc(rows * sizeof *each);
  for (int r = 0; r < rows; r++) each[r] = doubles(cols);
  return each;
}

static void run(int rows, int cols, int sweeps) {
  struct grid g = {rows, cols, table(rows, cols), table(rows, cols), table(rows, cols)};
  double change = 0;
  while (sweeps--) TIMED(change += sweep(&g));
  digest("change", &change, sizeof change);
  DIGEST(g.u[rows / 2], cols);
}

MAIN(700, 900, 40)
