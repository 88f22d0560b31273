// The most base pairs in a folding of each stretch of an RNA sequence.
#include "bench.h"

static inline int larger(int a, int b) { return a >= b ? a : b; }

KERNEL nussinov(int n, char bases[n], int pairs[n][n]) {
  for (int i = n - 1; i >= 0; i--)
    for (int j = i + 1; j < n; j++) {
      pairs[i][j] = larger(pairs[i][j], pairs[i][j - 1]);
      pairs[i][j] = larger(pairs[i][j], pairs[i + 1][j]);
      if (i < j - 1)
        pairs[i][j] = larger(pairs[i][j], pairs[i + 1][j - 1] + (bases[i] + bases[j] == 3));
      else
        pairs[i][j] = larger(pairs[i][j], pairs[i + 1][j - 1]);
      for (int k = i + 1; k < j; k++) pairs[i][j] = larger(pairs[i][j], pairs[i][k] + pairs[k + 1][j]);
    }
}

static void run(int n, int unused, int also_unused) {
  char *bases = malloc(n);
  int *pairs = malloc(sizeof *pairs * n * n);
  for (int i = 0; i < n; i++) bases[i] = next_bits() >> 62;
  for (int i = 0; i < n * n; i++) pairs[i] = next_bits() >> 63;
  TIMED(nussinov(n, bases, (void *)pairs));
  digest("pairs", pairs, sizeof *pairs * n * n);
}

MAIN(1400, 0, 0)
