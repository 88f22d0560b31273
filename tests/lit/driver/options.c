// RUN: ! %cc -O2 %load -mllvm -hedra-paralel -c %s
// CHECK: unknown option `-hedra-paralel`; did you mean `-hedra-parallel`?
// RUN: ! %cc -O2 %load -mllvm -hedra-budget=lots -c %s
// CHECK: -hedra-budget takes a whole number
// RUN: ! HEDRA_FLAGS=-hedra-nonsense %cc -O2 %load -c %s
// CHECK: in HEDRA_FLAGS: unknown option `-hedra-nonsense`

// A panic leaves the function as it was, and the build goes on, under -Werror too.
// RUN: %cc -O3 -Werror %load -mllvm -hedra-inject-panic -c %s -o panic.o && %cc -O3 -c %s -o plain.o && cmp plain.o panic.o
// CHECK: warning: hedra: internal error in `product`

// RUN: %cc -O3 %load -Rpass=hedra -c %s -o new.o && ! cmp -s plain.o new.o
// CHECK: optimized this loop nest
// RUN: %cc -O3 %load -Rpass=hedra -c %s -o again.o 2>/dev/null && cmp new.o again.o
// RUN: %cc -O3 %load -mllvm -hedra-skip=^prod -c %s -o skipped.o && cmp plain.o skipped.o
// RUN: %cc -O3 %load -mllvm -hedra-limit=0 -c %s -o limited.o && cmp plain.o limited.o
// RUN: for level in -O1 -Os; do %cc $level %load -Rpass=hedra -c %s; done
// CHECK-NOT: optimized
// RUN: %cc -O3 %load -mllvm -hedra-budget=0 -mllvm -hedra-no-lockstep -Rpass-missed=hedra -c %s
// CHECK: takes too long
// RUN: %cc -O3 %load -ffreestanding -mllvm -hedra-parallel -mllvm -hedra-always -S %s -o -
// CHECK-NOT: {{malloc|GOMP}}
// RUN: %cc -O3 %load -fsave-optimization-record -c %s -o record.o && grep -A1 '^Pass: *hedra' record.opt.yaml
// CHECK: Name: {{ *}}Optimized
void product(int n, double c[n][n], double a[n][n], double b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}
