// Two chained products: D = alpha A B C + beta D.
#include "bench.h"

KERNEL two_products(int ni, int nj, int nk, int nl, double alpha, double beta, double T[ni][nj], double A[ni][nk],
                    double B[nk][nj], double C[nj][nl], double D[ni][nl]) {
  for (int i = 0; i < ni; i++)
    for (int j = 0; j < nj; j++) {
      T[i][j] = 0;
      for (int k = 0; k < nk; k++) T[i][j] += alpha * A[i][k] * B[k][j];
    }
  for (int i = 0; i < ni; i++)
    for (int j = 0; j < nl; j++) {
      D[i][j] *= beta;
      for (int k = 0; k < nj; k++) D[i][j] += T[i][k] * C[k][j];
    }
}

static void run(int ni, int nj, int nk) {
  int nl = nk + nk / 11;
  void *T = doubles(ni * nj), *A = doubles(ni * nk), *B = doubles(nk * nj), *C = doubles(nj * nl), *D = doubles(ni * nl);
  TIMED(two_products(ni, nj, nk, nl, 1.5, 1.2, T, A, B, C, D));
  DIGEST(D, ni * nl), DIGEST(T, ni * nj);
}

MAIN(560, 630, 770)
