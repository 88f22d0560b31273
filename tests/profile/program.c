// Usage: program SIZE CALLS [overlap | threads | fork]. Each nest starts on the line after its function.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noinline)) void product(long n, float *c, float *a, float *b) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

__attribute__((noinline)) unsigned digest(long n, float *c, unsigned sum) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) sum = sum * 31 + (unsigned)snprintf(0, 0, "%u", sum) + *(unsigned *)&c[i * n + j];
  return sum;
}

__attribute__((noinline)) void never(long n, double *a, double *b) {
  for (long j = 0; j < n; j++)
    for (long i = 1; i < n; i++) a[i * n + j] = a[(i - 1) * n + j] + b[i * n + j] * CHANGED;
}

static long size, calls;
static const char *mode;

static void *work(void *sum) {
  float *c = calloc(3 * size * size, sizeof *c), *a = c + size * size, *b = a + size * size;
  for (long at = 0; at < 2 * size * size; at++) a[at] = (float)(at % 13) / 64;
  for (long call = 0; call < calls; call++) product(size, c, strcmp(mode, "overlap") ? a : c + 1, b);
  *(unsigned *)sum = digest(size, c, 0);
  return 0;
}

int main(int count, char **words) {
  unsigned sums[4] = {0};
  pthread_t threads[3];
  size = atol(words[1]), calls = atol(words[2]), mode = count > 3 ? words[3] : "";
  if (size < 0) never(size, 0, 0);
  if (!strcmp(mode, "threads")) {
    for (int at = 0; at < 3; at++) pthread_create(&threads[at], 0, work, &sums[at + 1]);
    for (int at = 0; at < 3; at++) pthread_join(threads[at], 0);
  }
  work(sums);
  if (!strcmp(mode, "fork")) {
    if (!fork()) work(sums), exit(0);
    wait(0);
  }
  printf("%x %x\n", sums[0], sums[3]);
}
