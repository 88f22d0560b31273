// What the optimizer picks for a fixed CPU.
// RUN: %cc -O3 --target=x86_64-linux-gnu -march=haswell %load -Rpass=hedra -Rpass-missed=hedra -fno-caret-diagnostics -c %s

void product(int n, double c[n][n], double a[n][n], double b[n][n]) {
  // CHECK: :[[@LINE+1]]:{{.*}} tiled by {{.*}} packed {{.*}} vectorized with 4 lanes and worked on blocks
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[j][k];
}

void min_plus(int n, int c[n][n], int a[n][n], int b[n][n]) {
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} packed {{.*}} vectorized with 8 lanes
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] = a[i][k] + b[k][j] < c[i][j] ? a[i][k] + b[k][j] : c[i][j];
}

void row_sums(int n, double y[n], double a[n][n], double x[n]) {
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} {{interleaved|vectorized}}
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) y[i] += a[i][j] * x[j];
}

void heat(int steps, int n, double a[n][n], double b[n][n]) {
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} skewed and tiled
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) b[i][j] = a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1];
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++) a[i][j] = b[i][j] / 4;
  }
}

double residual(int n, double u[n][n]) {
  double sum = 0;
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} {{interleaved|vectorized}}
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++) {
      double change = (u[i][j - 1] + u[i - 1][j] + u[i][j + 1] + u[i + 1][j]) / 5 - u[i][j];
      u[i][j] += change, sum += change * change;
    }
  return sum;
}

void scale(int n, double a[n][n]) {
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} left this loop nest alone
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[i][j] *= 3;
}
