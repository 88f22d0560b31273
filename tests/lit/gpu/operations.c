// FLAGS: -fno-math-errno
// Each operation that may go to a GPU gives the CPU's bits there.
// GPU:
// CHECK-NOT: GPU: 0 optimized
// RUN: %cc -O3 -march=native -fno-math-errno -c %s %load -mllvm -hedra-gpu -mllvm -hedra-always -Rpass=hedra 2>&1 | grep -c 'on the GPU'
// CHECK: 4
#include <math.h>
#include <stdio.h>

#define EACH(name, type, ...)                                                                       \
  __attribute__((noinline)) void name(int n, type out[restrict][n][n], type in[restrict n]) {       \
    for (int i = 0; i < n; i++)                                                                     \
      for (int j = 0; j < n; j++) {                                                                 \
        type x = in[i], y = in[j], results[] = {__VA_ARGS__};                                       \
        _Pragma("clang loop unroll(full)") for (int k = 0; k < sizeof results / sizeof x; k++) out[k][i][j] = results[k]; \
      }                                                                                             \
  }

EACH(doubles, double, floor(x * y), ceil(x * y), trunc(x * y), round(x * y), rint(x * y), nearbyint(x + y), copysign(x, y),
     fabs(x - y), fmin(x, y), fmax(x, y), fma(x, y, x), (float)(x / y), (long)(x * y), isinf(1e308 * x * y),
     x * y * 0 < 0 ? x * y * 0 : 0, (x + y) * 0 > -0.0 ? (x + y) * 0 : -0.0)
EACH(singles, float, floorf(x * y), roundf(x * y), rintf(x * y), copysignf(x, y), fminf(x, y), sqrtf(fabsf(x)) / y, (short)(x * y))
EACH(words, unsigned, __builtin_popcount(x ^ y), __builtin_clz(x | 1), __builtin_ctz(x + y | 256), __builtin_bswap32(x + y),
     __builtin_bitreverse32(x - y), x << (y & 31) | x >> (-y & 31), x / (y | 1), (int)x % 7, x > y ? x - y : 0, (x > y) - (x < y))
EACH(bytes, signed char, __builtin_elementwise_add_sat(x, y), x * y >> 3, x < 0 ? -x : x, x > y ? x : y, (unsigned char)x / 3)

#define TRY(name, type, value)                                                        \
  {                                                                                   \
    static type out[16][N][N], in[N];                                                 \
    for (int i = 0; i < N; i++) in[i] = value;                                        \
    name(N, out, in);                                                                 \
    for (int i = 0; i < 16 * N * N; i++) printf("%a\n", (double)((type *)out)[i]);    \
  }

__attribute__((optnone)) int main(void) {
  enum { N = 19 };
  TRY(doubles, double, i % 2 ? (i - 8) / 2.0 : i - 9.01 + 1 / 3.0)
  TRY(singles, float, i % 2 ? (i - 8) / 2.0 : i - 9.01 + 1 / 3.0)
  TRY(words, unsigned, i * 2654435761u)
  TRY(bytes, signed char, i * 47)
}
