// What keeps new code small.
// RUN: %cc -O3 --target=x86_64-linux-gnu -march=skylake-avx512 %load -Rpass=hedra -Rpass-missed=hedra -fno-caret-diagnostics -c %s
struct Pair {
  double re, im;
};

void product(int n, Pair *c, const Pair *a, const Pair *b) {
  // Both parts of the result use the same four operands.
  // CHECK: :[[@LINE+1]]:{{.*}} packed {{[1-4]}} operand
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      Pair sum = {0, 0};
      for (int k = 0; k < n; k++) {
        const Pair x = a[k * n + i], y = b[j * n + k];
        sum.re += x.re * y.re + x.im * y.im, sum.im += x.re * y.im + x.im * y.re;
      }
      c[i * n + j] = sum;
    }
}

typedef float Packet __attribute__((vector_size(32)));

void by_hand(int n, Packet *sums, const Packet *a) {
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} already written with vectors
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) sums[i] += a[j * n + i];
}

void skipping(int n, double *a, const double *x, const double *y) {
  // Masks would do all the work that the test saves.
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} left this loop nest alone
  for (int i = 0; i < n; i++)
    if (const double scale = y[i]; scale != 0)
      for (int j = 0; j < n; j++) a[i * n + j] += x[j] * scale;
}
