// A time loop of calls gets time tiles. Calls stay where that is not so, or where another body may run.
// SAME:
// RUN: %cc -O3 -g -march=native %load -Rpass=hedra -fno-caret-diagnostics -S -emit-llvm %s -o new.ll && cat new.ll
#include "../harness.h"

typedef struct { int n, m; double *level, *flow; } Sea;

KERNEL flows(const Sea *sea, double rate) {
  for (int i = 1; i < sea->n - 1; i++)
    for (int j = 1; j < sea->m - 1; j++) {
      const double *here = sea->level + i * sea->m + j;
      sea->flow[i * sea->m + j] = rate * (here[-1] + here[1] + here[-sea->m]) + here[sea->m];
    }
}

KERNEL levels(const Sea *sea, double first, double second) {
  for (int i = 1; i < sea->n - 1; i++)
    for (int j = 1; j < sea->m - 1; j++) sea->level[i * sea->m + j] = 0.4 * sea->flow[i * sea->m + j] * (first * second - 0.01);
}

__attribute__((weak)) KERNEL replaceable(const Sea *sea) {
  for (int i = 1; i < sea->n - 1; i++)
    for (int j = 1; j < sea->m - 1; j++) sea->level[i * sea->m + j] = 0.4 * sea->flow[i * sea->m + j];
}

KERNEL mirror(const Sea *sea) {
  for (int i = 0; i < sea->n; i++)
    for (int j = 0; j < sea->m; j++) sea->level[i * sea->m + j] = 0.4 * sea->flow[(sea->n - i) * sea->m - 1 - j];
}

KERNEL step(const Sea *sea, double rate) { flows(sea, rate), levels(sea, rate, rate); }

KERNEL tides(const Sea *sea, int steps, double rate) {
  // CHECK: :[[@LINE+1]]:{{.*}} skewed
  for (int t = 0; t < steps; t++) step(sea, rate);
}

// CHECK: define {{.*}} @by_weak
// CHECK: call {{.*}} @flows
KERNEL by_weak(const Sea *sea, int steps) {
  for (int t = 0; t < steps; t++) flows(sea, 0.3), replaceable(sea);
}

// CHECK: define {{.*}} @mirrored
// CHECK: call {{.*}} @mirror
KERNEL mirrored(const Sea *sea, int steps) {
  for (int t = 0; t < steps; t++) flows(sea, 0.3), mirror(sea);
}

// LLVM would round the product of these constants, which the callee fuses.
// CHECK: define {{.*}} @with_constants
// CHECK: call {{.*}} @levels
KERNEL with_constants(const Sea *sea, int steps) {
  for (int t = 0; t < steps; t++) flows(sea, 0.3), levels(sea, 0.1, 0.1);
}

static void run(int n, int m, int steps) {
  Sea sea = {n, m, doubles(n * m), doubles(n * m)};
  tides(&sea, steps, 0.7), DIGEST(sea.level, n * m);
  by_weak(&sea, steps), DIGEST(sea.level, n * m);
  mirrored(&sea, steps), DIGEST(sea.level, n * m);
  with_constants(&sea, steps), DIGEST(sea.level, n * m);
  sea.flow = sea.level;
  tides(&sea, steps, 0.7), DIGEST(sea.level, n * m);
}

MAIN(0, 0, 0)
