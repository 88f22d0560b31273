// Loops are found by what they do, however they are written.
// SAME:
// RUN: %cc -O3 -march=native %load -Rpass=hedra -fno-caret-diagnostics -c %s
#include "../harness.h"

KERNEL with_while(int n, int m, double *a) {
  int j = 0;
  // CHECK: :[[@LINE+1]]:{{.*}} interchanged loops
  while (j != m) {
    int i = n - 1;
    while (i--) a[i * m + j] += a[(i + 1) * m + j];
    j++;
  }
}

KERNEL with_do(size_t n, unsigned m, double *a) {
  unsigned j = 0;
  // CHECK: :[[@LINE+1]]:{{.*}} interchanged loops
  do {
    size_t i = 0;
    do a[i * m + j] *= 0.5;
    while ((i += 2) < n);
  } while (++j < m);
}

KERNEL with_pointers(long n, long m, double *a, double *sums) {
  // CHECK: :[[@LINE+1]]:{{.*}} interchanged loops
  for (double *column = a; column < a + m; column++, sums++)
    for (double *cell = column; cell != column + n * m; cell += m) *sums += *cell;
}

// CHECK: interchanged loops
KERNEL with_goto(int n, int m, double *a) {
  int i, j = 0;
column:
  i = 0;
cell:
  a[i * m + j] -= i;
  if (++i < n) goto cell;
  if (++j < m) goto column;
}

static void run(int n, int m, int unused) {
  double *a = doubles(n * m), *sums = doubles(m);
  with_while(n, m, a), with_do(n, m, a), with_goto(n, m, a), with_pointers(n, m, a, sums);
  DIGEST(a, n * m);
  DIGEST(sums, m);
}

MAIN(0, 0, 0)
