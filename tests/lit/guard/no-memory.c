// Without memory the original loops run, and `errno` keeps its value.
// RUN: %cc -O3 %load -mllvm -hedra-stats %s -Wl,--wrap=malloc && ./a.out
// CHECK: 0 optimized, 0 too small, 1 failed (no memory for buffers)
#include <errno.h>
#include <stdlib.h>

enum { N = 300 };
static float a[N][N], c[N][N];

void *__wrap_malloc(size_t bytes) { return errno = ENOMEM, NULL; }

__attribute__((noinline)) void gram(int n, float out[n][n], float in[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) out[i][j] += in[i][k] * in[j][k];
}

int main(int argc, char **argv) {
  void *volatile none = malloc(1);
  a[1][7] = 2, *(volatile int *)&errno = EINTR;
  gram(N - 1 + argc, c, a);
  return *(volatile int *)&errno != EINTR || c[1][1] != 4;
}
