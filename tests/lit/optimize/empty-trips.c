// The middle loop is empty on the later trips of the outer one. No border may load `x` for those.
// RUN: for cpu in "" -march=native; do %cc -O3 $cpu %load -mllvm -hedra-always -mllvm -hedra-small-tiles -mllvm -hedra-stats %s && ./a.out || exit; done
// CHECK: {{[1-9]}} optimized
#include <sys/mman.h>

enum { W = 100, PAGE = 1 << 16 };
static float a[W][W], b[W][W];

__attribute__((noinline)) void eliminate(int steps, int rows, float a[][W], float b[][W], const float *x) {
  for (int i = 0; i < steps; i++)
    for (int j = rows; j-- > i;)
      for (int k = 1; k <= i; k++) a[j][k] = (j - a[i][k]) * (b[j][k] * x[k]);
}

int main(void) {
  char *pages = mmap(0, 2 * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  munmap(pages + PAGE, PAGE);
  for (int rows = 2; rows < 40; rows++) eliminate(90, rows, a, b, (float *)(pages + PAGE) - rows);
}
