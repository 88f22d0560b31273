// Other targets get their own vectors, and run right. Here LLVM's own vectorizer splits fused multiply-adds in sums.
// RUN: %cc -O3 -ffp-contract=off --target=aarch64-linux-gnu -static -fuse-ld=lld %s -o plain && qemu-aarch64 ./plain small >wanted
// RUN: %cc -O3 -ffp-contract=off --target=aarch64-linux-gnu -static -fuse-ld=lld %load -Rpass=hedra -mllvm -hedra-stats %s -o new
// CHECK: vectorized with 4 lanes
// RUN: qemu-aarch64 ./new small >got && cmp wanted got
// CHECK: {{[1-9]}} optimized
#include "../harness.h"

KERNEL product(int n, int m, int depth, float c[n][m], float a[n][depth], float b[m][depth]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i && j < m; j++)
      for (int k = 0; k < depth; k++) c[i][j] += a[i][k] * b[j][k];
}

static void run(int n, int m, int depth) {
  void *c = floats(n * m), *a = floats(n * depth), *b = floats(m * depth);
  product(n, m, depth, c, a, b);
  digest("c", c, n * m * sizeof(float));
}

MAIN(0, 0, 0)
