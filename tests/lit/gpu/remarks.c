// By default, only work that pays for its copies goes to the GPU, and the remarks say which and from what size.
// RUN: %cc -O3 -march=native %s -lm %load -mllvm -hedra-gpu -mllvm -hedra-stats -Rpass=hedra -Rpass-missed=hedra -fno-caret-diagnostics
#include <math.h>

// CHECK: :[[@LINE+2]]:3: remark: runs this loop nest on the GPU from about {{\d+}} trips of each long loop, once such calls {{.*}} 2 operands in shared memory
__attribute__((noinline)) void product(long n, float c[n][n], float a[n][n], float b[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}

// CHECK: :[[@LINE+2]]:3: remark: {{.*}}; keeps this loop nest on the CPU: copying its arrays would take
void sum(long n, float c[n][n], float a[n][n]) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) c[i][j] += a[i][j];
}

// CHECK: :[[@LINE+2]]:3: remark: {{.*}}; keeps this loop nest on the CPU: the GPU has no `{{expf?}}` that gives the CPU's bits
void weights(long n, float *restrict s, float *a) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++) s[i] += expf(a[i] - a[j]);
}

float a[1024 * 1024], c[1024 * 1024];

__attribute__((optnone)) int main(int argc, char **argv) {
  product(8, (void *)c, (void *)a, (void *)a);
  for (int call = 0; call < (argc > 1 ? 80 : 1); call++) product(1024, (void *)c, (void *)a, (void *)a);
}

// The driver starts only once calls would have saved that time.
// RUN: %gpu HEDRA_STAND_IN_FAIL=cuInit ./a.out
// CHECK: GPU: 0 optimized, {{\d}} too small, 0 failed
// RUN: %gpu HEDRA_STAND_IN_FAIL=cuInit ./a.out often
// CHECK: GPU: 0 optimized, {{\d+}} too small, {{[1-9]\d*}} failed (no device)
// RUN: %cc -O3 -c %s %load -mllvm -hedra-gpu -mllvm -hedra-gpu-arch=sm_80 && strings remarks.o
// CHECK: .target sm_80
// RUN: ! %cc -O3 -c %s %load -mllvm -hedra-gpu -mllvm -hedra-gpu-arch=ampere
// CHECK: gpu-arch{{.*}}sm_80
