#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef FOLLOWED
#define EITHER(before, after) after
#else
#define EITHER(before, after) before
#endif
#define BY_COLUMNS for (long j = 0; j < n; j++) for (long i = 0; i < n; i++)

// REMEDY: move it out of the loops
void f(long n, double a[n][n]) {
  BY_COLUMNS {
    a[i][j] *= 2;
    EITHER(printf("%g\n", a[i][j]), );
  }
}

// REMEDY: move it out of the loops
void f(long n, double a[n][n], double (*scale)(void)) {
  EITHER(, double once = scale());
  BY_COLUMNS a[i][j] *= EITHER(scale(), once);
}

// REMEDY: raise -hedra-budget
// FLAGS: -mllvm -hedra-no-lockstep -mllvm -hedra-budget=0
// THEN: -mllvm -hedra-budget=20
void f(long n, double a[n][n]) { BY_COLUMNS a[i][j] *= 2; }

// REMEDY: allocate the memory once, before the loops
void f(long n, double a[n][n], double **rows) {
  EITHER(, double *all = malloc(sizeof(double) * n * n));
  for (long j = 0; j < n; j++) {
    double *copy = rows[j] = EITHER(malloc(sizeof(double) * n), all + j * n);
    for (long i = 0; i < n; i++) copy[i] = a[i][j] *= 2;
  }
}

// REMEDY: declare it before the loops
// FLAGS: -mllvm -hedra-no-lockstep
double *newest;
void f(long n, double a[restrict n][n]) {
  EITHER(, double sums[n]);
  for (long j = 0; j < n; j++) {
    EITHER(double sums[n], );
    newest = sums, sums[0] = a[0][j];
    for (long i = 1; i < n; i++) sums[i] = 0.5 * sums[i - 1] + a[i][j];
    for (long i = 0; i < n; i++) a[i][j] = sums[n - 1 - i];
  }
}

// REMEDY: declare it `always_inline` in place of `noinline`
// FLAGS: -mllvm -hedra-no-lockstep
__attribute__((EITHER(noinline, always_inline))) static void twice(double *cell) { *cell *= 2; }
void f(long n, double a[n][n]) { BY_COLUMNS twice(&a[i][j]); }

// REMEDY: declare it `__attribute__((always_inline))`
// FLAGS: -mllvm -hedra-no-lockstep -mllvm -inline-threshold=0 -mllvm -locally-hot-callsite-threshold=0
#define STEPS *x = *x * *x + 1, *x = *x * *x - 2, *x = *x * *x + 3, *x = *x * *x - 4
EITHER(, __attribute__((always_inline))) void advance(double *x) { STEPS, STEPS, STEPS, STEPS; }
void f(long n, double a[n][n]) { BY_COLUMNS advance(&a[i][j]); }

// REMEDY: make its body visible in this file, or declare it `__attribute__((const))` if it is
double weight(long) EITHER(, __attribute__((const)));
void f(long n, double a[n][n]) { BY_COLUMNS a[i][j] *= weight(n); }

// REMEDY: make its body visible in this file, or move it out of the loops
void twice(double *cell) EITHER(;, { *cell *= 2; })
void f(long n, double a[n][n]) { BY_COLUMNS twice(&a[i][j]); }

// REMEDY: work on a plain local copy in the loops
volatile double scale;
void f(long n, double a[n][n]) {
  EITHER(, double copy = scale);
  BY_COLUMNS a[i][j] *= EITHER(scale, copy);
}

// REMEDY: clear it before them, and test it after
int f(long n, double a[n][n], double b[n][n], double c[n][n]) {
  int failed = 0;
  EITHER(, errno = 0);
  BY_COLUMNS {
    EITHER(errno = 0, );
    a[i][j] = sqrt(b[i][j]) + c[i][j];
    EITHER(failed |= errno, );
  }
  return EITHER(failed, errno);
}

// REMEDY: move them into a function that is not inlined
EITHER(__attribute__((always_inline)), __attribute__((noinline))) static void scale(long n, double a[n][n]) {
  long j = 0;
  do {
    long i = 0;
    do a[i][j] *= 2;
    while (++i < n);
  } while (++j < n);
}
void f(long n, double a[n][n], int first, int second) {
  static void *const places[] = {&&work, &&other, &&done};
  goto *places[first];
work:
  scale(n, a);
  return;
other:
  a[0][0] = 0;
done:;
}

// REMEDY: if you can, count with a fixed step up to a bound that is set before the loops
// FLAGS: -mllvm -hedra-no-lockstep
void f(long n, double a[n][n]) {
  for (long j = 0; j < n; j++)
    for (long i = 0; EITHER(a[i][j] != 0, i < n); i++) a[i][j] *= 2;
}

// REMEDY: test before the loops, or record the outcome and leave afterwards
int f(long n, double a[n][n]) {
  int is_bad = 0;
  BY_COLUMNS {
    EITHER(if (a[i][j] < 0) return 1, is_bad |= a[i][j] < 0);
    a[i][j] *= 2;
  }
  return is_bad;
}

// REMEDY: look the values up in a table
// FLAGS: -mllvm -hedra-no-lockstep
void f(long n, double a[restrict n][n], unsigned char kind[restrict n][n], const double *restrict table) {
  BY_COLUMNS {
#ifdef FOLLOWED
    a[i][j] *= table[kind[i][j]];
#else
    switch (kind[i][j]) {
    case 0: a[i][j] *= 2; break;
    case 1: a[i][j] /= 3; break;
    case 7: a[i][j] = -a[i][j]; break;
    case 9: a[i][j] += table[0];
    }
#endif
  }
}

// REMEDY: if you can, index by sums of counters times fixed strides
// FLAGS: -mllvm -hedra-no-lockstep
void f(long n, double *a) { BY_COLUMNS a[EITHER(i * j * j, i * n + j)] *= 2; }

// REMEDY: declare the pointers `__restrict`, or give the index a narrow type
// FLAGS: -mllvm -hedra-no-lockstep
void f(long n, double *EITHER(, __restrict) a, const double *EITHER(, __restrict) table, const long *kind) {
  BY_COLUMNS a[i * n + j] *= table[kind[i * n + j]];
}

// REMEDY: read it into a local variable before the loops
// FLAGS: -mllvm -hedra-no-lockstep
struct Grid { double *cells; };
void f(long n, double a[n][n], const struct Grid *grid) {
  EITHER(, const double *cells = grid->cells);
  BY_COLUMNS if (a[i][j] > 0) a[i][j] *= EITHER(grid->cells, cells)[i * n + j];
}

// REMEDY: remove it to let Hedra decide
void f(long n, double a[n][n]) {
  for (long j = 0; j < n; j++)
    EITHER(_Pragma("clang loop vectorize_width(2)"), )
    for (long i = 0; i < n; i++) a[i][j] *= 2;
}
