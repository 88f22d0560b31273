// Nests for the JSCoP tests. Each test takes one function through export and import.
#include "../../benches/kernels/bench.h"

// Each cell needs the one above and to the right.
KERNEL sweep(long n, double A[][128]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) A[i + 1][j] += 3 * A[i][j + 1];
}

KERNEL product(long n, double C[][128], double A[][128], double B[][128]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++) C[i][j] += A[i][k] * B[k][j];
}

// The second loop reads one element ahead of the first.
KERNEL pair(long n, double *a, double *b) {
  for (long i = 0; i < n; i++) a[i] = a[i] * 2 + 1;
  for (long i = 0; i < n; i++) b[i] += a[i + 1];
}

// The loops share no data.
KERNEL apart(long n, double *a, double *b) {
  for (long i = 0; i < n; i++) a[i] = a[i] * 2 + 1;
  for (long i = 0; i < n; i++) b[i] = b[i] * 3 - 1;
}

// Each cell needs those above it and to the right.
KERNEL front(long n, double A[][128], double B[][128]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) A[i + 1][j + 1] = (A[i][j + 1] + A[i][j + 2] + B[i][j]) * 0.25;
}

// The statements feed each other.
KERNEL cycle(long n, double A[][128], double B[][128]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) {
      A[i + 1][j] = B[i][j] * 0.5;
      B[i + 1][j] += A[i][j];
    }
}

// Nothing can see `t` outside the trip that declares it.
KERNEL staged(long n, double A[][128], double B[][128]) {
  for (long step = 0; step < n; step++) {
    double t[40][40];
    for (long i = 0; i < 40; i++)
      for (long j = 0; j < 40; j++) t[i][j] = A[i][j] * A[step][j];
    for (long i = 0; i < 40; i++)
      for (long j = 0; j < 40; j++) B[i][j] += t[i][j] * 3;
  }
}

// Neither loop starts at 0.
KERNEL corner(long n, double A[][128], double B[][128]) {
  for (long i = 2; i < n; i++)
    for (long j = i + 1; j < n; j++) A[i][j] += B[j][i];
}

static void run(int n, int unused, int unused_too) {
  void *A = doubles(128 * 128), *B = doubles(128 * 128), *C = doubles(128 * 128);
  CALL;
  DIGEST(A, 128 * 128), DIGEST(B, 128 * 128), DIGEST(C, 128 * 128);
}

MAIN(100, 0, 0)
