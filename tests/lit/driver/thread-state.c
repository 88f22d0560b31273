// FLAGS: -D_GNU_SOURCE
// Threads round as their caller does and hand back its exceptions. Calls that know their thread stay on it, and a
// child of `fork` does not wait for its parent's threads.
// RUN: %cc -O3 %s -o plain -lm && ./plain >wanted
// RUN: %cc -O3 %load -mllvm -hedra-parallel -Rpass=hedra -fno-caret-diagnostics -c %s -o new.o
// CHECK: thread-state.c:21:{{.*}}over threads
// CHECK-NEXT: thread-state.c:26:{{.*}}optimized
// CHECK-NOT: over threads
// RUN: for runtime in -lgomp -fopenmp; do %cc new.o $runtime -lm && ./a.out | cmp - wanted || exit; done
// RUN: %cc -O3 -ffp-contract=off --target=aarch64-linux-gnu %load -mllvm -hedra-parallel -S %s -o -
// CHECK: msr{{\s+}}FPCR
#include "../harness.h"
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { N = 900 };
KERNEL ratios(int n, double c[n][n], double a[n][n], double b[n][n]) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) c[i][j] = a[i][j] / b[i][j];
}

KERNEL sign(int n, const double a[n][n], pthread_t by[n][n]) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      if (a[i][j] < 2) by[i][j] = pthread_self();
}

int main(void) {
  double *a = doubles(N * N), *b = doubles(N * N), *c = doubles(N * N);
  ratios(N, (void *)c, (void *)a, (void *)b), DIGEST(c, N * N);
  fesetround(FE_UPWARD);
  for (int at = 0; at < N * N; at += 40000) {
    feclearexcept(FE_ALL_EXCEPT), b[at] = 0, ratios(N, (void *)c, (void *)a, (void *)b), b[at] = 1;
    printf("%d", !!fetestexcept(FE_DIVBYZERO));
  }
  DIGEST(c, N * N);
  pthread_t *by = calloc(N * N, sizeof *by);
  sign(N, (void *)a, (void *)by);
  for (int at = 0; at < N * N; at++)
    if (by[at] != pthread_self()) return 1;
  // No thread of the pool takes a signal that the program waits for.
  int status;
  sigset_t awaited;
  sigemptyset(&awaited), sigaddset(&awaited, SIGTERM), sigprocmask(SIG_BLOCK, &awaited, NULL);
  kill(getpid(), SIGTERM), usleep(20000), sigwait(&awaited, &status);
  if (fflush(stdout), !fork()) alarm(20), ratios(N, (void *)c, (void *)b, (void *)b), _exit(c[N + 1] != 1);
  return wait(&status), status != 0;
}
