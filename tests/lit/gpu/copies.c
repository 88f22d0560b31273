// Arrays travel once for all steps. Only what is read goes in, and only what is written comes back.
// GPU:
// CHECK: 16384 bytes sent, 8192 bytes fetched
#include <stdio.h>
#include <sys/mman.h>

enum { PAGE = 4096, WIDTH = PAGE / sizeof(double) };

// Each row of the arrays is a page, and every other one is used.
__attribute__((noinline)) void steps(int count, int m, int n, long stride, double *restrict out, const double *restrict in) {
  for (int t = 0; t < count; t++)
    for (int i = 0; i < m; i++)
      for (int j = 0; j < n; j++) out[i * stride + j] = out[i * stride + j] * 0.7 + in[i * stride + j] * t;
}

__attribute__((noinline)) void where_positive(int m, int n, double out[m][n], double in[m][n]) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++)
      if (in[i][j] > 0) out[i][j] = in[i][j] / 3;
}

__attribute__((optnone)) int main(void) {
  double *cells = mmap(0, 8 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *in = cells + 4 * WIDTH;
  for (int i = 0; i < 8 * WIDTH; i++) cells[i] = i / WIDTH == 5 ? -1 : 1.0 / (i + 1);
  mprotect(in, 4 * PAGE, PROT_READ), mprotect(cells + WIDTH, PAGE, PROT_NONE);
  where_positive(3, WIDTH, (void *)cells, (void *)in);
  mprotect(in + WIDTH, PAGE, PROT_NONE);
  steps(20, 2, WIDTH, 2 * WIDTH, cells, in);
  for (int i = 0; i < WIDTH; i++) printf("%a %a\n", cells[i], cells[2 * WIDTH + i]);
}
