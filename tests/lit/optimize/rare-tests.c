// What a test on data switches off in all lanes is branched around, whether the test is rare, common or nested.
// SAME:
// RUN: %cc -O3 --target=x86_64-linux-gnu -march=haswell %load -mllvm -hedra-only=pull -mllvm -hedra-always -fno-discard-value-names -S -emit-llvm %s -o -
// CHECK: define {{.*}}@pull.hedra.0
// CHECK: br i1 {{.*}} label %taken
// CHECK: fdiv <4 x double>
#include <errno.h>
#include <math.h>
#include <stdio.h>

__attribute__((noinline)) void pull(int n, double reach, double *f, const double *x) {
  for (int i = 0; i < n; i++) {
    double sum = 0;
    for (int j = 0; j < n; j++)
      if (x[i] - x[j] > reach) sum += 1 / sqrt(x[i] - x[j]);
    f[i] = sum;
  }
}

__attribute__((noinline)) void nested(int n, double reach, double a[n][n], const double *x, const int *by) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      if (x[j] > reach) {
        double root = sqrt(x[i] - x[j]);
        if (by[j]) a[i][j] = root > 1 ? root / x[j] : 100 / by[j];
      }
}

int main(void) {
  enum { N = 37 };
  static double f[N], x[N], a[N][N];
  static int by[N];
  for (int i = 0; i < N; i++) x[i] = i * 7 % 11, by[i] = i % 3;
  for (double reach = 12; reach >= 0; reach -= 3) {
    errno = 0;
    pull(N, reach, f, x), nested(N, reach, a, x, by);
    printf("%d", errno);
    for (int i = 0; i < N; i++) printf(" %a %a", f[i], a[i][i * 5 % N]);
  }
}
