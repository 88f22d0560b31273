// Lanes that are off before the start of an array are loaded one by one where they would reach another page.
// SAME:
// RUN: %cc -O3 --target=x86_64-linux-gnu -march=haswell %load -mllvm -hedra-always -S -emit-llvm %s -o -
// CHECK: define {{.*}}@spread.hedra.0
// CHECK: and i64 %{{.*}}, 4095
#include <stdio.h>
#include <sys/mman.h>

__attribute__((noinline)) void spread(int n, int m, double *a, const double *b, const double *c) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) a[i + j] += b[i] * c[j];
}

int main(void) {
  enum { PAGE = 65536, N = 40 };
  char *pages = mmap(0, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages, PAGE, PROT_NONE);
  for (int offset = 0; offset < 9; offset++) {
    double a[2 * N] = {0}, b[N], *c = (double *)(pages + PAGE) + offset;
    for (int i = 0; i < N; i++) b[i] = 1.0 / (i + 1), c[i] = i + 0.1;
    spread(N, N - offset, a, b, c);
    for (int i = 0; i < 2 * N; i++) printf("%a\n", a[i]);
  }
}
