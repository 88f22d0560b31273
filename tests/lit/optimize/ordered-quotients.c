// LLVM must not unroll a sum in order. It may then divide two terms at once, and the vector's other lanes may raise
// an exception.
// RUN: %cc -O3 --target=x86_64-linux-gnu -march=x86-64 %load -mllvm -hedra-always -S -emit-llvm %s -o new.ll
// RUN: sed -n '/^define.*total.hedra.0/,/^}/p' new.ll
// CHECK: fdiv float
// CHECK-NOT: fdiv
void total(int m, const float *terms, float *out) {
  float sum = 1;
  for (int j = 0; j < m; j++) sum -= terms[j] / 11;
  *out = sum;
}
