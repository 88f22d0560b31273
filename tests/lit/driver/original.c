// The original loops behind the test of size are unrolled as they are without Hedra.
// RUN: %cc -O3 --target=x86_64-linux-gnu -march=znver3 -S %s -o - | awk '/^horner:/,/func_end/' | grep -c fmadd >wanted
// RUN: %cc -O3 --target=x86_64-linux-gnu -march=znver3 %load -Rpass=hedra -S %s -o - | awk '/^horner:/,/func_end/' | grep -c fmadd | cmp - wanted
// CHECK: optimized this loop nest

void horner(int n, int m, double *out, const double *x, const double *c) {
  for (int i = 0; i < n; i++) {
    double value = 0;
    for (int j = m; j-- > 0;) value = value * x[i] + c[j];
    out[i] = value;
  }
}
