// RUN: %cc -O3 -DLIBRARY -c %s -o get.o && %cc -O3 %s get.o -o plain && ./plain >wanted
// RUN: for kind in thin full; do export HEDRA_FLAGS=-hedra-stats; f="-O3 -g -flto=$kind"; %hedra cc $f -DLIBRARY -c %s -o get.o && %hedra cc $f -fuse-ld=lld %s get.o -o new && ./new 2>&1 >got | grep hedra: | sort && cmp wanted got || exit; done
// CHECK-NOT: hedra:
// CHECK: hedra: {{.*}}lto.c:22: 1 optimized
// CHECK-NEXT: hedra: {{.*}}lto.c:33: 1 optimized
// CHECK-NEXT: hedra: {{.*}}lto.c:22: 1 optimized
// CHECK-NEXT: hedra: {{.*}}lto.c:33: 1 optimized
// CHECK-NOT: hedra:

// Distributed ThinLTO keeps what was optimized at compile time. clang loads no plugin into those back ends.
// RUN: %hedra cc -O3 -flto=thin -DLIBRARY -c %s -o get.o && %hedra cc -O3 -flto=thin -c %s -o main.o
// RUN: %hedra cc -O3 -flto=thin -fuse-ld=lld main.o get.o -Wl,--thinlto-index-only
// RUN: for part in main get; do %hedra cc -O3 -c -x ir $part.o -fthinlto-index=$part.o.thinlto.bc -o $part.native.o || exit; done
// RUN: %cc main.native.o get.native.o -o spread && ./spread | cmp - wanted && %hedra cc -O3 -flto=thin -fuse-ld=lld main.o get.o -o local
// RUN: hedra_code() { llvm-nm-22 $1 | grep -o 'visible\.hedra\.[0-9]*'; }; diff <(hedra_code local) <(hedra_code spread) && hedra_code spread | wc -l
// CHECK: 1
#ifdef LIBRARY
double get(const double *matrix, int n, int row, int column) { return matrix[row * n + column]; }

// This is optimized when it is compiled, and inlined at link time.
void visible(int n, double *c, const double *a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * a[k * n + j];
}
#else
#include "../harness.h"
double get(const double *matrix, int n, int row, int column);
void visible(int n, double *c, const double *a);

// This is a nest only once `get` is inlined.
KERNEL hidden(int n, double *c, const double *a) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i * n + j] += get(a, n, i, k) * get(a, n, k, j);
}

int main(int argc, char **argv) {
  int n = 100 + argc;
  double *a = doubles(n * n), *b = doubles(n * n), *c = doubles(n * n);
  visible(n, b, a), hidden(n, c, b);
  DIGEST(c, n * n);
}
#endif
