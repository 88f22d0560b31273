// New code asks nothing of a program that the original did not.
// SINCE: 20, for -fsanitize=realtime
// RUN: echo "-O3 %load -Rpass=hedra -fno-caret-diagnostics" >with
// RUN: %cc @with -nostdlib -shared -fPIC -Wl,-z,defs %s
// CHECK: packed
// RUN: %cc @with -w -DOWN_NAMES -mllvm -hedra-stats %s && ./a.out
// CHECK: packed
// CHECK: 1 optimized
// RUN: %cc @with -DOWN_ALLOCATOR -S %s -o - && %cc @with -mllvm -hedra-no-heap -S %s -o -
// CHECK-NOT: {{\s(callq|bl)\s+malloc}}
// RUN: %cc @with --target=x86_64-linux-gnu -mcmodel=kernel -fno-pic -S %s -o - && %cc @with -DREAL_TIME -fsanitize=realtime -S %s -o -
// CHECK-NOT: malloc

// It lies in its parent's section and is hardened alike, but has none of its hooks.
// RUN: %cc @with --target=x86_64-linux-gnu -DSECTION -mspeculative-load-hardening -fsanitize=safe-stack -finstrument-functions-after-inlining -S -emit-llvm %s -o -
// CHECK: define internal{{.*}}@product.hedra.0({{.*}} section ".fast"
// CHECK-NOT: malloc
// CHECK: attributes {{.*}}safestack speculative_load_hardening {{[a-z ]*}}"hedra-done" "hedra.replaced" "min-legal
#ifdef SECTION
__attribute__((section(".fast")))
#endif
__attribute__((noinline)) void product(int n, int c[n][n], int a[n][n], int b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}

#if defined OWN_NAMES
static int balance, a[300][300], c[300][300];
__attribute__((noinline)) static void malloc(int amount) { balance += amount; }
__attribute__((noinline)) static void free(int amount) { balance -= amount; }
int main(int argc, char **argv) { return malloc(argc), product(299 + argc, c, a, a), free(argc), balance; }
#elif defined OWN_ALLOCATOR
static char pool[64];
void *malloc(__SIZE_TYPE__ bytes) { return pool; }
#elif defined REAL_TIME
void callback(int n, void *c, void *a) __attribute__((nonblocking)) { product(n, c, a, a); }
#endif
