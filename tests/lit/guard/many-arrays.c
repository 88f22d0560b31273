// A nest with more stores and arrays than pairs of tests could cover. The runtime sorts the arrays instead.
// SAME:
// CHECK: 8 optimized, 0 too small, 8 failed (arrays overlap)
#include "../harness.h"

#define TEN(DO, N) DO(N##0) DO(N##1) DO(N##2) DO(N##3) DO(N##4) DO(N##5) DO(N##6) DO(N##7) DO(N##8) DO(N##9)
#define EACH(DO) TEN(DO, 1) TEN(DO, 2) TEN(DO, 3) TEN(DO, 4) TEN(DO, 5)
#define PARAMETER(N) , double a##N[n + 1][m]
#define STEP(N) a##N[i + 1][j] = a##N[i][j] / 2 + N * source[i][j];
#define ARGUMENT(N) , arrays[N]

KERNEL columns(long n, long m, double source[n][m] EACH(PARAMETER)) {
  for (long j = 0; j < m; j++)
    for (long i = 0; i < n; i++) { EACH(STEP) }
}

static void run(int n, int m, int unused) {
  void *arrays[60], *source = doubles(n * m);
  for (volatile int at = 10; at < 60; at++) arrays[at] = doubles((n + 2) * m);
  columns(n, m, source EACH(ARGUMENT));
  arrays[47] = (double *)arrays[13] + 1;
  columns(n, m, source EACH(ARGUMENT));
  for (int at = 10; at < 60; at++) DIGEST(arrays[at], (n + 1) * m);
}
MAIN(0, 0, 0)
