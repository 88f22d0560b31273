// Three products: G = (A B)(C D).
#include "bench.h"

KERNEL three_products(int ni, int nj, int nk, int nl, int nm, double E[ni][nj], double A[ni][nk], double B[nk][nj],
                      double F[nj][nl], double C[nj][nm], double D[nm][nl], double G[ni][nl]) {
  for (int i = 0; i < ni; i++)
    for (int j = 0; j < nj; j++) {
      E[i][j] = 0;
      for (int k = 0; k < nk; k++) E[i][j] += A[i][k] * B[k][j];
    }
  for (int i = 0; i < nj; i++)
    for (int j = 0; j < nl; j++) {
      F[i][j] = 0;
      for (int k = 0; k < nm; k++) F[i][j] += C[i][k] * D[k][j];
    }
  for (int i = 0; i < ni; i++)
    for (int j = 0; j < nl; j++) {
      G[i][j] = 0;
      for (int k = 0; k < nj; k++) G[i][j] += E[i][k] * F[k][j];
    }
}

static void run(int ni, int nj, int nk) {
  int nl = nk + nk / 10, nm = nk + nk / 5;
  void *E = doubles(ni * nj), *A = doubles(ni * nk), *B = doubles(nk * nj), *F = doubles(nj * nl);
  void *C = doubles(nj * nm), *D = doubles(nm * nl), *G = doubles(ni * nl);
  TIMED(three_products(ni, nj, nk, nl, nm, E, A, B, F, C, D, G));
  DIGEST(G, ni * nl), DIGEST(E, ni * nj), DIGEST(F, nj * nl);
}

MAIN(480, 540, 600)
