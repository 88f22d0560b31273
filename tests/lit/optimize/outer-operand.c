// One factor varies along the outer loop of a sum over two, and is packed all the same.
// SAME:
#include "../harness.h"

KERNEL contract(int n, int p, float c[n][p], const float a[n][n], const float b[p][p]) {
  for (int i = 0; i < p; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < p; k++)
        for (int l = 0; l < n; l++) c[l][i] -= 3 * a[l][j] * b[k][i];
}

static void run(int n, int p, int unused) {
  void *c = floats(n * p + 1);
  contract(n, p, c, floats(n * n), floats(p * p)), DIGEST(c, n * p / 2);
}

MAIN(0, 0, 0)
