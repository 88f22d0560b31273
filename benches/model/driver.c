// Without arguments, lists each nest with its form. With `NAME N M P...`, prints for each shape the best cycles of a
// call in each build, which take turns on the same memory. A build of ONCE is only called, once for each shape.
#include "nest.h"
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_NESTS = 64, MOST_BUILDS = 4, ONCE = -1, ROUNDS = 7, SAMPLE_CYCLES = 500000, SHAPE_CYCLES = 200000000 };

static struct {
  const char *name;
  enum Form form;
  int bytes, has_rows;
  Nest *builds[MOST_BUILDS];
} nests[MOST_NESTS];
static int count, builds, is_timed = 1;

void add_nest(int build, const char *name, enum Form form, int bytes, int has_rows, Nest *nest) {
  int at = 0;
  while (at < count && strcmp(nests[at].name, name)) at++;
  if (build == ONCE) build = is_timed = 0;
  if (at == MOST_NESTS || build >= MOST_BUILDS) abort();
  count += at == count, builds = build < builds ? builds : build + 1;
  nests[at].name = name, nests[at].form = form, nests[at].bytes = bytes, nests[at].has_rows = has_rows;
  nests[at].builds[build] = nest;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

// Each of a chain of additions takes one cycle.
static double cycles_per_second(void) {
  double best = 0;
  for (int round = 0; round < ROUNDS; round++) {
    double start = now();
    uint64_t sum = 1;
#pragma clang loop unroll_count(8)
    for (int step = 0; step < SAMPLE_CYCLES; step++) {
      sum += sum;
      __asm__ volatile("" : "+r"(sum));
    }
    double rate = SAMPLE_CYCLES / (now() - start);
    best = rate > best ? rate : best;
  }
  return best;
}

// As floats or as doubles, the values lie between 0 and 1. They serve as integers too.
static void *filled(size_t cells, int bytes) {
  static uint32_t state = 1;
  char *memory = malloc(cells * (size_t)bytes + 8);
  if (!memory) abort();
  for (size_t at = 0; is_timed && at < cells * (size_t)bytes; at += bytes == 8 ? 8 : 4) {
    state = state * 1664525 + 1013904223;
    double wide = (state >> 8) * 0x1p-24;
    float narrow = (float)wide;
    memcpy(memory + at, bytes == 8 ? (void *)&wide : &narrow, bytes == 8 ? 8 : 4);
  }
  return memory;
}

static void measure(int nest, int n, int m, int p, double rate) {
  size_t side = (size_t)(m > p ? m : p) + 2, rows = (size_t)(nests[nest].form == PRODUCT && p > n ? p : n) + 2;
  size_t cells = rows * (nests[nest].form == GRAM && (size_t)n > side ? (size_t)n : side);
  void *arrays[3], *passed[3];
  for (int at = 0; at < 3; at++) {
    passed[at] = arrays[at] = filled(cells, nests[nest].bytes);
    double **table = nests[nest].has_rows ? passed[at] = filled(rows, 8) : 0;
    for (size_t row = 0; table && row < rows; row++) table[row] = (double *)arrays[at] + row * side;
  }
  double best[MOST_BUILDS] = {0}, spent = 0;
  if (!is_timed) nests[nest].builds[0](n, m, p, passed[0], passed[1], passed[2]);
  for (int round = 0; is_timed && round < ROUNDS && (round < 2 || spent < SHAPE_CYCLES); round++)
    for (int build = 0; build < builds; build++) {
      int calls = round ? 1 + (int)(SAMPLE_CYCLES / best[build]) : 1;
      double start = now();
      for (int call = 0; call < calls; call++) nests[nest].builds[build](n, m, p, passed[0], passed[1], passed[2]);
      double cycles = (now() - start) * rate;
      spent += cycles;
      if (!round || cycles / calls < best[build]) best[build] = cycles / calls + 1;
    }
  for (int build = 0; build < builds; build++) printf("%.0f%c", best[build], build + 1 < builds ? ' ' : '\n');
  for (int at = 0; at < 3; at++) {
    if (passed[at] != arrays[at]) free(passed[at]);
    free(arrays[at]);
  }
}

int main(int argc, char **argv) {
#ifdef __SSE__
  // Values that fade over many calls must not turn into slow subnormal ones.
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#endif
  double rate = is_timed ? cycles_per_second() : 0;
  for (int nest = 0; nest < count; nest++) {
    if (argc == 1) printf("%s %d\n", nests[nest].name, nests[nest].form);
    for (int at = 2; at + 2 < argc && !strcmp(argv[1], nests[nest].name); at += 3)
      measure(nest, atoi(argv[at]), atoi(argv[at + 1]), atoi(argv[at + 2]), rate);
  }
}
