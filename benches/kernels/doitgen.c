// A square matrix applied in place along the last axis of a tensor.
#include "bench.h"

KERNEL doitgen(int nr, int nq, int np, double A[nr][nq][np], double C[np][np], double sum[np]) {
  for (int r = 0; r < nr; r++)
    for (int q = 0; q < nq; q++) {
      for (int p = 0; p < np; p++) {
        sum[p] = 0;
        for (int s = 0; s < np; s++) sum[p] += A[r][q][s] * C[s][p];
      }
      for (int p = 0; p < np; p++) A[r][q][p] = sum[p];
    }
}

static void run(int nr, int nq, int np) {
  void *A = doubles(nr * nq * np), *C = doubles(np * np), *sum = doubles(np);
  TIMED(doitgen(nr, nq, np, A, C, sum));
  DIGEST(A, nr * nq * np), DIGEST(sum, np);
}

MAIN(150, 140, 160)
