// Sums over some of the rows get no register. A border must still mask their loads.
// RUN: for cpu in "" -march=native; do %cc -O3 $cpu %load -mllvm -hedra-always -mllvm -hedra-small-tiles -mllvm -hedra-stats %s && ./a.out || exit; done
// CHECK: {{[1-9]}} optimized
#include <sys/mman.h>

enum { W = 100, PAGE = 1 << 16 };
static unsigned char a[W][W];

__attribute__((noinline)) void some_rows(int n, unsigned char *sums, unsigned char a[][W]) {
  for (int i = 0; i < n; i++)
    if (i % 3)
      for (int j = 1; j < n; j++)
        if (i % 2) sums[j] += a[i][j];
}

int main(void) {
  unsigned char *pages = mmap(0, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + PAGE, PAGE, PROT_NONE);
  for (int n = 2; n < 40; n++) some_rows(n, pages + PAGE - n, a);
}
