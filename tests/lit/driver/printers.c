// `opt` takes IR that no pass has touched.
// RUN: %cc -O1 -g -Xclang -disable-llvm-passes -S -emit-llvm %s -o raw.ll
// RUN: %opt -passes='print<hedra-scops>' -disable-output raw.ll
// CHECK: scop in shift at line [[@LINE+22]]
// CHECK: array a: double, byte strides [8*n, 8]
// CHECK: S0[i0, i1] :
// CHECK: read a[i1 - 1, i0]
// CHECK-NEXT: read b[i0]
// CHECK-NEXT: write a[i1, i0]
// CHECK: falls back if a overlaps b
// RUN: %opt -passes='print<hedra-deps>' -disable-output raw.ll
// CHECK: flow on a: S0[i0, i1] -> S0[o0, o1] : {{.*}}i1 + 1
// CHECK-NOT: {{anti|output}}
// RUN: %opt -passes='print<hedra-plans>' -disable-output raw.ll
// CHECK: parts: [
// CHECK: lanes: (row: {0: "i0"}
// RUN: %opt -passes='print<hedra-ast>' -disable-output raw.ll
// CHECK: nest in shift at line [[@LINE+8]]: interchanged loops
// CHECK: lanes
// RUN: %opt -passes=hedra,verify -S raw.ll
// CHECK: call {{.*}}i1 @shift.hedra.0
// CHECK: define internal {{.*}}i1 @shift.hedra.0
// CHECK: fadd <{{[0-9]+}} x double>

void shift(long n, double a[n][n], const double *b) {
  for (long i = 0; i < n; i++)
    for (long j = 1; j < n; j++) a[j][i] = a[j - 1][i] + b[i];
}
