// Each rank multiplies its own rows, with Hedra's threads inside.
// SINCE: 22, since conda-forge's older clangs do not link the system's libraries
// RUN: MPICH_CC=%cc mpicc.mpich -O3 %s -o plain && mpiexec.mpich -launcher fork -hosts 127.0.0.1 -n 2 ./plain >wanted
// RUN: MPICH_CC="%hedra cc" mpicc.mpich -O3 -hedra-parallel -hedra-stats -Rpass=hedra %s -o new
// CHECK: spread it over threads
// RUN: mpiexec.mpich -launcher fork -hosts 127.0.0.1 -n 2 ./new >got && test -s got && cmp wanted got
// CHECK: 1 optimized
// CHECK: 1 optimized
#include "../harness.h"
#include <mpi.h>

KERNEL product(int rows, int n, double c[rows][n], double a[rows][n], double b[n][n]) {
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}

int main(int argc, char **argv) {
  int n = 400, rank, ranks, provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  double *a = doubles(n * n), *b = doubles(n * n), *part = doubles(n * n), *whole = doubles(n * n);
  int rows = n / ranks;
  product(rows, n, (void *)part, (void *)(a + rank * rows * n), (void *)b);
  MPI_Gather(part, rows * n, MPI_DOUBLE, whole, rows * n, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  if (rank == 0) DIGEST(whole, n * n);
  return MPI_Finalize();
}
