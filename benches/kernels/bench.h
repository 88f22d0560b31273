// What the kernels share: seeded inputs, a digest of results, a stopwatch and `main`.
#pragma once
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define KERNEL __attribute__((noinline)) void

static inline uint64_t next_bits(void) {
  static uint64_t x = 0x2545f4914f6cdd1dull;
  x ^= x << 13;
  x ^= x >> 7;
  return x ^= x << 17;
}

// Values in [0, 1) that use the whole mantissa, so that a sum in another order rounds differently.
static inline void *doubles(size_t count) {
  double *values = (double *)malloc((count + 1) * sizeof *values);
  for (size_t i = 0; i < count; i++) values[i] = (next_bits() >> 11) * 0x1p-53;
  return values;
}

static inline void *floats(size_t count) {
  float *values = (float *)malloc((count + 1) * sizeof *values);
  for (size_t i = 0; i < count; i++) values[i] = (next_bits() >> 40) * 0x1p-24f;
  return values;
}

// A symmetric matrix with a dominant diagonal: positive definite, and safe to factor without pivots.
static inline void *dominant(size_t n) {
  double *a = (double *)doubles(n * n);
  for (size_t i = 0; i < n * n; i++) a[i] = i / n == i % n ? n + a[i] : i % n < i / n ? a[i % n * n + i / n] : a[i];
  return a;
}

static inline void digest(const char *name, const void *data, size_t bytes) {
  uint64_t sum = bytes;
  for (size_t i = 0; i < bytes; i++) sum = ((sum << 5 | sum >> 59) ^ ((const uint8_t *)data)[i]) * 0x9e3779b97f4a7c15ull;
  printf("%s %016llx\n", name, (unsigned long long)sum);
}
#define DIGEST(array, count) digest(#array, array, (size_t)(count) * sizeof(double))

static double elapsed;

static inline double clock_seconds(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + t.tv_nsec / 1e9;
}
#define TIMED(call) (elapsed -= clock_seconds(), call, elapsed += clock_seconds())

#ifdef SIZES_ARE_ARGUMENTS
#define SIZE(at, usual) (argc > at ? atoi(argv[at]) : usual)
#else
#define SIZE(at, usual) usual
#endif

// Each program defines `run`, which takes three sizes and ignores those that it does not need.
#define MAIN(x, y, z)                                                                                   \
  int main(int argc, char **argv) {                                                                     \
    static const int odd[][3] = {{1, 1, 1},  {2, 3, 2},    {3, 1, 5},    {5, 18, 1},                    \
                                 {13, 7, 9}, {32, 16, 24}, {45, 70, 19}, {101, 53, 37}};                \
    if (argc > 1 && strcmp(argv[1], "small") == 0)                                                      \
      for (size_t i = 0; i < sizeof odd / sizeof *odd; i++) run(odd[i][0], odd[i][1], odd[i][2]);       \
    else                                                                                                \
      run(SIZE(1, x), SIZE(2, y), SIZE(3, z));                                                          \
    fprintf(stderr, "time: %.6f\n", elapsed);                                                           \
  }
