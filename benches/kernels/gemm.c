// The general product: C = alpha A B + beta C.
#include "bench.h"

KERNEL gemm(int ni, int nj, int nk, double alpha, double beta, double C[ni][nj], double A[ni][nk], double B[nk][nj]) {
  for (int i = 0; i < ni; i++)
    for (int j = 0; j < nj; j++) {
      C[i][j] *= beta;
      for (int k = 0; k < nk; k++) C[i][j] += alpha * A[i][k] * B[k][j];
    }
}

static void run(int ni, int nj, int nk) {
  void *C = doubles(ni * nj), *A = doubles(ni * nk), *B = doubles(nk * nj);
  TIMED(gemm(ni, nj, nk, 1.5, 1.2, C, A, B));
  DIGEST(C, ni * nj);
}

MAIN(700, 770, 840)
