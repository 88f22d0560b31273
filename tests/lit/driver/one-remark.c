// Each nest has one remark: however often it is inlined, however deep its obstacle, and if it is a single loop.
// RUN: %cc -O3 -c %s %load -Rpass=hedra -Rpass-missed=hedra -fno-caret-diagnostics 2>&1 | sed 's/.*one-remark.c:/line /; $a end'
// CHECK: line 12:{{.*}} optimized this loop nest: {{.*}}; the new code runs from about {{[0-9]+}} trips
// CHECK-NEXT: line 22:{{.*}} left the loop nest at line 20 alone: the call to `note` may read or write anything
// CHECK-NEXT: line 26:{{.*}} left this loop alone: it is a single loop
// CHECK-NEXT: end

void note(long);

// Inlined twice.
static inline void columns(long n, double a[n][n]) {
  for (long j = 0; j < n; j++)
    for (long i = 1; i < n; i++) a[i][j] += a[i - 1][j];
}

void first(long n, double a[n][n]) { columns(n, a); }
void second(long n, double a[n][n]) { note(n), columns(n + 1, (void *)a); }

void calls(long n) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++) note(i + j + k);
}

void single(long n, double *a) {
  for (long i = 1; i < n; i++) a[i] += a[i - 1];
}
