// RUN: %cc -O3 %s -o plain && ./plain >wanted && echo '.section .note.GNU-stack,"",@progbits' >empty.s
// RUN: %hedra cc -O3 -Werror -Rpass=hedra -save-temps -mllvm -hedra-parallel %s empty.s -o new && ./new | cmp - wanted
// CHECK: spread it over threads
// RUN: %hedra cc -Werror -hedra-parallel -E %s >/dev/null && %hedra cc -Werror -hedra-parallel -c empty.s
// RUN: echo "-O3 -mllvm -hedra-stats '%s'" >flags && %hedra cc -Werror @flags -c -o new.o && %hedra cc -Werror -hedra-stats new.o && ./a.out
// CHECK: 1 optimized
// RUN: ln -s %hedra hedra-cc && ./hedra-cc --version && cp %s made.c && make CC=./hedra-cc CFLAGS="-O2 -I%S -Rpass=hedra" made
// CHECK: clang version
// CHECK: optimized this loop nest

// RUN: echo 'int x = ;' >bad.c; %hedra cc -c bad.c; echo "status $?"
// CHECK: bad.c:1:9: error: expected expression
// CHECK: status 1
// RUN: ! %hedra cc -hedra-typo -c %s
// CHECK: unknown option `-hedra-typo`
// RUN: ! HEDRA_CC=gcc %hedra cc -c %s && ! HEDRA_CC=no-such-compiler %hedra cc -c %s && ! HEDRA_LLVM=14 %hedra cc -c %s
// CHECK: gcc is not one of LLVM's compilers
// CHECK-NEXT: cannot run no-such-compiler
// CHECK-NEXT: must be from 19 to 22

// RUN: %hedra doctor
// CHECK: ok {{ *}} sample: a matrix product is optimized
// CHECK-NEXT: ok {{ *}} OpenMP
// RUN: ! HEDRA_PLUGIN=nowhere.so %hedra doctor
// CHECK: FAILED {{ *}} plugin: HEDRA_PLUGIN names nowhere.so
// CHECK-NEXT: to mend it
// RUN: %hedra completions bash | grep -c doctor && %hedra man | grep '^.TH'
// CHECK: .TH hedra 1

// RUN: ! clang-$([ %cc = clang-19 ] && echo 22 || echo 19) -O3 %load -c %s
// CHECK: this plugin is built for LLVM {{[0-9]+}}, and cannot run in LLVM {{19|22}}
#include "../harness.h"

KERNEL product(int n, double c[n][n], double a[n][n], double b[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
}

static void run(int n, int unused, int also_unused) {
  void *c = doubles(n * n);
  product(n, c, doubles(n * n), doubles(n * n));
  DIGEST(c, n * n);
}

MAIN(200, 0, 0)
