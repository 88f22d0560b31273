// Sanitizers find nothing new, debug information is valid, and strict or small targets are respected.
// RUN: %cc -O2 %s -o plain -lm && ./plain small >wanted && echo "%load -mllvm -hedra-always -mllvm -hedra-stats" >with
// RUN: for tool in address undefined; do %cc -O2 -g -fsanitize=$tool -fno-sanitize-recover=all @with %s -o new && ASAN_OPTIONS=detect_leaks=0 ./new small >got && cmp wanted got || exit; done
// CHECK: {{[1-9]}} optimized
// RUN: %cc -O2 -g -fsanitize=thread @with %s -o new && setarch -R ./new small >got && cmp wanted got
// CHECK: {{[1-9]}} optimized
// RUN: %cc -O2 -fprofile-instr-generate -fcoverage-mapping @with %s -o new && ./new small >got && cmp wanted got
// RUN: %cc -O3 -g @with -c %s -o new.o && llvm-dwarfdump-22 --verify new.o
// CHECK: No errors
// RUN: %cc -O3 -ffp-model=strict -Rpass=hedra @with -c %s
// CHECK-NOT: hosts.c:{{.*}}optimized
// RUN: %cc -O3 --target=i686-linux-gnu -msse2 -static -fuse-ld=lld @with %s -o new && qemu-i386 ./new small >got && cmp wanted got
// CHECK: {{[1-9]}} optimized
#include "../harness.h"
#include <setjmp.h>

KERNEL product(int n, int m, int depth, double c[n][m], double a[n][depth], double b[m][depth]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++)
      for (int k = 0; k < depth; k++) c[i][j] += a[i][k] * b[j][k];
}

static jmp_buf again;

KERNEL beside_jumps(int n, int m, double c[n][m]) {
  if (setjmp(again) == 2) return;
  asm goto("" :::: inside);
  for (int j = 0; j < m; j++)
    for (int i = 1; i < n; i++) c[i][j] -= c[i - 1][j];
  if (n % 2) goto inside;
  while (m > 40) {
    m--;
  inside:
    m /= 2;
  }
  if (m != 7) longjmp(again, 2);
}

static void run(int n, int m, int depth) {
  void *c = doubles(n * m);
  product(n, m, depth, c, doubles(n * depth), doubles(m * depth));
  beside_jumps(n, m, c);
  DIGEST(c, n * m);
}

MAIN(0, 0, 0)
