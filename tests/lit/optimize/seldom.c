// Nothing is spent on nests that cannot matter.
// RUN: %cc -O3 %load -Rpass=hedra -Rpass-missed=hedra -fno-caret-diagnostics -c %s 2>&1 | sort -t: -k2n
#include <stdlib.h>

__attribute__((noinline)) void unlikely(int n, double a[n][n], int is_broken) {
  if (__builtin_expect(is_broken, 0))
    // CHECK: :[[@LINE+1]]:{{.*}} marks it as cold
    for (int j = 0; j < n; j++)
      for (int i = 0; i < n; i++) a[i][j] *= 2;
}

void before_exit(int n, double a[n][n]) {
  if (n < 1) return;
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} optimized
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) a[i][j] *= 2;
  exit(a[0][0]);
}

__attribute__((noinline)) static void start(int n, double a[n][n]) {
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} it only initializes arrays, once
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) a[i][j] = j;
}

__attribute__((noinline)) static void restart(int n, double a[n][n]) {
  // CHECK-NEXT: :[[@LINE+1]]:{{.*}} optimized
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) a[i][j] = j;
}

int main(int argc, char **argv) {
  double (*a)[argc] = malloc(sizeof *a * argc);
  start(argc, a);
  while (rand() % 9) restart(argc, a), unlikely(argc, a, rand());
  return a[0][0];
}
