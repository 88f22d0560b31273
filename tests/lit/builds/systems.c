// RUN: for generator in Ninja 'Unix Makefiles'; do cmake -S %S/../../../cmake/example -B "$generator" -G "$generator" -DHedra_DIR=%S/../../../cmake -DHEDRA_PLUGIN=$HEDRA_PLUGIN -DCMAKE_C_COMPILER=%cc -DCMAKE_CXX_COMPILER=clang++-22 -DCMAKE_BUILD_TYPE=Release && cmake --build "$generator" -t gemm && "$generator/gemm" small || exit; done
// CHECK: {{[1-9]}} optimized
// CHECK: {{[1-9]}} optimized
// RUN: ! cmake -S %S/../../../cmake/example -B gnu -DHedra_DIR=%S/../../../cmake -DCMAKE_C_COMPILER=gcc -DCMAKE_CXX_COMPILER=g++
// CHECK: Hedra needs clang 19 to 22, or flang 22

// RUN: cp %s main.c && echo "project('p', 'c'); executable('p', 'main.c', c_args: '-Rpass=hedra')" | tr ';' '\n' >meson.build
// RUN: CC="%hedra cc" meson setup --buildtype=release meson && ninja -C meson
// CHECK: optimized this loop nest
// RUN: printf 'AC_INIT([p],[1])\nAC_PROG_CC\nAC_CHECK_FUNCS([malloc])\nAC_OUTPUT\n' >configure.ac && autoconf && ./configure CC="%hedra cc"
// CHECK: checking for malloc... yes

// RUN: %hedra fortran -O3 -Werror -Rpass=hedra -hedra-always -hedra-stats -c %S/../../../benches/apps/factor.f90 && %hedra fortran factor.o && ./a.out small
// CHECK-NOT: warning
// CHECK: {{[1-9]}} optimized
double a[300][300], sums[300];

int main(int argc, char **argv) {
  for (int j = 0; j < 300; j++)
    for (int i = argc; i < 300; i++) sums[j] += a[i][j];
}
