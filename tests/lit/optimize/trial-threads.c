// Threads that call one nest at once share its trials, and still end with the version that is far quicker.
// RUN: %cc -O3 %load -mllvm -hedra-stats -pthread %s -o new && ./new
// CHECK: {{(1[01][0-9][0-9][0-9])}} optimized
#include <pthread.h>

enum { THREADS = 4, CALLS = 3000, ROWS = 32, LD = 1024 };

__attribute__((noinline)) void count_up(int n, int m, int ld, int *a) {
  for (int j = 0; j < m; j++)
    for (int i = 0; i < n; i++) a[i * ld + j]++;
}

static void *work(void *cells) {
  for (int call = 0; call < CALLS; call++) count_up(ROWS, 64, LD, cells);
  return 0;
}

int main(void) {
  static int cells[THREADS][ROWS * LD];
  pthread_t threads[THREADS];
  for (int at = 0; at < THREADS; at++) pthread_create(&threads[at], 0, work, cells[at]);
  int wrong = 0;
  for (int at = 0; at < THREADS; at++) pthread_join(threads[at], 0), wrong += cells[at][(ROWS - 1) * LD + 63] != CALLS;
  return wrong;
}
