// Maths functions for a GPU, for calls whose flags allow other bits than libm's. Each reduces its argument, and sums a
// Taylor series in `double`. They use no tables, and set no `errno`.
#pragma once
#include "common.h"

#define FUSED __builtin_elementwise_fma
#define NEAREST __builtin_elementwise_roundeven
#define UNROLLED _Pragma("clang loop unroll(full)")

// Each constant is the nearest `double`, and then what that lacks.
static const double LN2 = 0x1.62e42fefa39efp-1, LN2_REST = 0x1.abc9e3b39803fp-56, LN10 = 0x1.26bb1bbb55516p+1;
static const double HALF_PI = 0x1.921fb54442d18p+0, HALF_PI_REST = 0x1.1a62633145c07p-54, ROOT2 = 0x1.6a09e667f3bcdp+0;
// Beyond this, `exp` has overflowed or underflowed.
static const double LARGEST_EXPONENT = 760;
enum { MANTISSA_BITS = 52, BIAS = 1023 };

HELPER double two_to(i64 exponent) { return __builtin_bit_cast(double, (exponent + BIAS) << MANTISSA_BITS); }

// For |x| up to ln 2 / 2.
HELPER double small_expm1(double x) {
  double sum = 1;
  UNROLLED for (int k = 14; k > 1; k--) sum = FUSED(sum, x * (1.0 / k), 1.0);
  return sum * x;
}

// e to the x + rest, where the rest is tiny.
HELPER double exponential(double x, double rest) {
  if (!(__builtin_fabs(x) < LARGEST_EXPONENT)) return x < 0 ? 0 : x * __builtin_inf();
  double twos = NEAREST(x * (1 / LN2)), reduced = FUSED(-twos, LN2_REST, FUSED(-twos, LN2, x)) + rest;
  i64 half = (i64)twos >> 1;
  return (1 + small_expm1(reduced)) * two_to(half) * two_to((i64)twos - half);
}

// x is 2 to the `twos` times a number near 1, whose logarithm is returned.
HELPER double reduced_logarithm(double x, double *twos) {
  *twos = 0;
  if (!(x > 0 && x < __builtin_inf())) return x == 0 ? -__builtin_inf() : x < 0 ? __builtin_nan("") : x;
  i64 scale = x < two_to(1 - BIAS) ? 64 : 0, bits = __builtin_bit_cast(i64, x * two_to(scale));
  i64 exponent = (bits - __builtin_bit_cast(i64, ROOT2 / 2)) >> MANTISSA_BITS;
  double near_one = __builtin_bit_cast(double, bits - (i64)((u64)exponent << MANTISSA_BITS));
  double ratio = (near_one - 1) / (near_one + 1), sum = 0;
  UNROLLED for (int k = 23; k > 0; k -= 2) sum = FUSED(sum, ratio * ratio, 2.0 / k);
  *twos = (double)(exponent - scale);
  return sum * ratio;
}

// The sine of x, moved on by some quarters of a turn.
HELPER double sine(double x, i64 quarters) {
  if (!(__builtin_fabs(x) < 0x1p52)) return x - x;
  double turned = NEAREST(x * (1 / HALF_PI)), reduced = FUSED(-turned, HALF_PI_REST, FUSED(-turned, HALF_PI, x)), sum = 1;
  quarters += (i64)turned;
  int is_cosine = (int)quarters & 1;
  UNROLLED for (int k = 18; k > 0; k -= 2)
    sum = FUSED(sum, -reduced * reduced * (is_cosine ? 1.0 / (k * (k - 1)) : 1.0 / (k * (k + 1))), 1.0);
  sum *= is_cosine ? 1 : reduced;
  return quarters & 2 ? -sum : sum;
}

double __hedra_exp(double x) { return exponential(x, 0); }
double __hedra_exp2(double x) { return exponential(x * LN2, FUSED(x, LN2_REST, FUSED(x, LN2, -(x * LN2)))); }
double __hedra_sin(double x) { return x == 0 ? x : sine(x, 0); }
double __hedra_cos(double x) { return sine(x, 1); }

double __hedra_log(double x) {
  double twos, rest = reduced_logarithm(x, &twos);
  return FUSED(twos, LN2, FUSED(twos, LN2_REST, rest));
}

double __hedra_log2(double x) {
  double twos, rest = reduced_logarithm(x, &twos);
  return FUSED(rest, 1 / LN2, twos);
}

double __hedra_log10(double x) {
  double twos, rest = reduced_logarithm(x, &twos);
  return FUSED(twos, LN2, rest) / LN10;
}

double __hedra_tanh(double x) {
  double twice = 2 * __builtin_fabs(x), grown = twice < LN2 / 2 ? small_expm1(twice) : exponential(twice, 0) - 1;
  return __builtin_copysign(twice > 64 ? 1 : grown / (grown + 2), x);
}

// Its error grows with the logarithm of the result.
double __hedra_pow(double x, double y) {
  if (y == 0 || x == 1 || (x == -1 && __builtin_isinf(y))) return 1;
  int is_whole = NEAREST(y) == y, is_odd = is_whole && NEAREST(y / 2) != y / 2;
  if (x < 0 && !is_whole && !__builtin_isinf(x)) return __builtin_nan("");
  double twos, rest = reduced_logarithm(__builtin_fabs(x), &twos), size = exponential(y * FUSED(twos, LN2, rest), 0);
  return is_odd ? __builtin_copysign(size, x) : size;
}
