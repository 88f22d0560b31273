// FLAGS: -fapprox-func -fno-math-errno
// With these flags, maths calls go to the GPU. Its results are close to libm's, and equal for zeros, infinities and NaNs.
// GPU:
// CHECK: GPU: 1 optimized
// RUN: %cc -O3 -fapprox-func -fno-math-errno %s -lm %load -mllvm -hedra-gpu -mllvm -hedra-always && %gpu ./a.out
// CHECK: {{^}}0 are far off
// RUN: %cc -O3 -fno-math-errno -c %s %load -mllvm -hedra-gpu -Rpass=hedra -Rpass-missed=hedra 2>&1
// CHECK: -fapprox-func with -fno-math-errno allows others
#include <math.h>
#include <stdio.h>

#define RESULTS(x, y) exp(x), exp2(x), log(x), log2(x), log10(x), sin(x), cos(x), tanh(x), expf(x), logf(x), pow(x, y)
enum { COUNT = 11, POWER = 10, N = 120 };

__attribute__((noinline)) void all(int n, double out[restrict][n][n], double *in) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double x = in[i] * in[j], results[] = {RESULTS(x, in[j])};
#pragma clang loop unroll(full)
      for (int k = 0; k < COUNT; k++) out[k][i][j] = results[k];
    }
}

double out[COUNT][N][N], in[N] = {0, -0.0, 1, -1, 2, -3, 0.5, INFINITY, -INFINITY, NAN, 1e-310, 709.5, -744, 1e6, 1 + 1e-9};

__attribute__((optnone)) int main(void) {
  int far = 0;
  for (int i = 15; i < N; i++) in[i] = (i % 3 ? 1 : -1) * pow(1.13, i - 90.3);
  all(N, out, in);
  for (int i = 0; i < N * N; i++) {
    double x = in[i / N] * in[i % N], wanted[] = {RESULTS(x, in[i % N])};
    for (int k = 0; k < COUNT; k++) {
      double got = out[k][i / N][i % N], step = k == 8 || k == 9 ? 0x1p-23 : 0x1p-52;
      double steps = k == POWER ? 4 + 3 * fabs(log(fabs(wanted[k]))) : k == 8 || k == 9 ? 1 : 4;
      int is_close = isfinite(wanted[k]) && wanted[k] && fabs(got - wanted[k]) <= steps * step * fabs(wanted[k]) + 0x1p-1073;
      if (!is_close && !(got == wanted[k] && !signbit(got) == !signbit(wanted[k])) && !(isnan(got) && isnan(wanted[k])))
        far++, printf("function %d of %a: %a for %a\n", k, x, got, wanted[k]);
    }
  }
  printf("%d are far off\n", far);
}
