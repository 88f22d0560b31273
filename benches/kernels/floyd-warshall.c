// The lengths of the shortest paths between all pairs of nodes.
#include "bench.h"

KERNEL floyd_warshall(int n, int path[n][n]) {
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        path[i][j] = path[i][j] < path[i][k] + path[k][j] ? path[i][j] : path[i][k] + path[k][j];
}

static void run(int n, int unused, int also_unused) {
  int *path = malloc(sizeof *path * n * n);
  for (int i = 0; i < n * n; i++) path[i] = 1 + next_bits() % 99991;
  TIMED(floyd_warshall(n, (void *)path));
  digest("path", path, sizeof *path * n * n);
}

MAIN(1200, 0, 0)
