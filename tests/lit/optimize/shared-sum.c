// The updates of a sum may swap places, but the tiles of a wavefront must not make them at once.
// SAME:
#include "../harness.h"

__attribute__((noinline)) int overflows(int n, int m, const int a[n][m], int *sums) {
  int any = 0;
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) any |= __builtin_add_overflow(sums[j], a[i][j], &sums[j]);
  return any;
}

static void run(int n, int m, int unused) {
  int *sums = calloc(m, 8);
  printf("%d\n", overflows(n, m, doubles(n * m), sums)), DIGEST(sums, m);
}

MAIN(0, 0, 0)
