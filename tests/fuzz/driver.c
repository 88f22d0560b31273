// Runs each program's `reference`, which Hedra has not touched, and its `kernel` on equal data. Prints a line for each
// trial in which they differ in memory or `errno`, or the kernel alone raises a floating-point exception.
// Each array lies against a page that cannot be touched, and each row that the program does not use is null.
#include "driver.h"
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 1 << 16 };
// Rows are padded; rows run into each other; two arrays overlap.
enum Mode { PLAIN, PADDED, CROWDED, OVERLAPPING, MODES };

static long most[ARRAYS][3], first[ARRAYS], last[ARRAYS], planes[ARRAYS];
static Array shapes[ARRAYS];
static char *used_rows[ARRAYS];

void touch(int a, long x, long y, long z) {
  long row = x * shapes[a].height + y, at = row * shapes[a].width + z, each[3] = {x, y, z};
  for (int d = 0; d < 3; d++) most[a][d] = each[d] > most[a][d] ? each[d] : most[a][d];
  first[a] = at < first[a] ? at : first[a];
  last[a] = at > last[a] ? at : last[a];
  if (used_rows[a]) used_rows[a][row] = 1;
}

void touch_squares(int n, int m, int p, const Array *arrays, const unsigned char *table, void *out) {
  int largest = n > m ? n : m, end = 2 * (largest > p ? largest : p) + 9;
  for (int a = 0; a < ARRAYS; a++) touch(a, 0, 0, 0), touch(a, 0, end, end);
}

// An argument forbids starving, which a GPU's driver would not survive.
static volatile int is_starving, is_fed;
void *__libc_malloc(size_t);
void *malloc(size_t bytes) { return is_starving ? errno = ENOMEM, NULL : __libc_malloc(bytes); }
__attribute__((weak)) int omp_get_max_threads(void);

static unsigned long long state;
static unsigned next(void) { return (state = state * 6364136223846793005ull + 1442695040888963407ull) >> 33; }

// NaNs may differ in sign and payload.
static int differs(const char *x, const char *y, int bytes, int real) {
  int both_nan = real == 4    ? *(float *)x != *(float *)x && *(float *)y != *(float *)y
                 : real == 8  ? *(double *)x != *(double *)x && *(double *)y != *(double *)y
                 : real == 10 ? *(long double *)x != *(long double *)x && *(long double *)y != *(long double *)y
                              : 0;
  return memcmp(x + both_nan * real, y + both_nan * real, bytes - both_nan * real);
}

static void fill(char *cell, int bytes, int real, int has_zeros) {
  unsigned long long bits[2] = {next() * 2654435761ull, state};
  if (has_zeros && bits[0] % 7 == 0) bits[0] = 0;
  double value = bits[0] ? bits[0] % 1000003 / 1000003.0 - 0.45 : 0;
  float single = value;
  long double extended = value;
  memcpy(cell, bits, bytes);
  memcpy(cell, real == 4 ? (void *)&single : real == 8 ? (void *)&value : &extended, real);
}

// The first pass finds the shapes, and the second the cells and the rows in use.
static void measure(const Program *program, int n, int m, int p, enum Mode mode) {
  for (int pass = 0; pass < 2; pass++) {
    for (int a = 0; a < ARRAYS; a++) {
      int width = most[a][2] + 1 + (mode == PADDED) * (a + 1);
      shapes[a] = (Array){0, most[a][1] + 1, mode == CROWDED && a == n % ARRAYS && width > 1 ? width - 1 : width};
      planes[a] = most[a][0] + 1;
      free(used_rows[a]);
      used_rows[a] = pass ? calloc(planes[a], shapes[a].height) : NULL;
      most[a][0] = most[a][1] = most[a][2] = last[a] = 0, first[a] = 1l << 40;
    }
    program->measure(n, m, p, 0, 0, 0);
  }
}

// One block with a table of the planes, and then one of the rows of each.
static void **tables(int a, char *base, int bytes) {
  long height = shapes[a].height;
  void **block = calloc(planes[a] * (height + 1), sizeof *block), **rows = block + planes[a];
  for (long row = 0; row < planes[a] * height; row++)
    if (used_rows[a][row]) rows[row] = base + row * shapes[a].width * bytes, block[row / height] = rows + row / height * height;
  return block;
}

typedef struct {
  char *maps[ARRAYS], *cells[ARRAYS];
  _Alignas(16) char out[32];
  int error, exceptions;
} Run;

static long count_of(int a) { return last[a] < first[a] ? 0 : last[a] - first[a] + 1; }
static long room_of(const Program *program, int a) { return (count_of(a) * program->kinds[a].bytes / PAGE + 1) * PAGE; }

static Run run(const Program *program, Kernel *kernel, int n, int m, int p, enum Mode mode) {
  Run run = {0};
  Array arrays[ARRAYS];
  void **blocks[ARRAYS];
  _Alignas(int) unsigned char table[2 * 4096] = {0};
  state = n + 1000 * m;
  for (int i = 0; i < 4096; i++) table[i] = next() % 4, table[4096 + i / 4 * 4] = table[i];
  for (int a = 0; a < ARRAYS; a++) {
    long bytes = program->kinds[a].bytes, count = count_of(a), room = room_of(program, a);
    char *inside = (run.maps[a] = mmap(0, room + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) + PAGE;
    mprotect(inside, room, PROT_READ | PROT_WRITE);
    char *start = run.cells[a] = (a + m) % 3 ? inside + room - count * bytes : inside;
    for (long i = 0; i < count; i++) fill(start + i * bytes, bytes, program->kinds[a].real, p % 2 == 0);
    for (int b = 0; b < a && mode == OVERLAPPING && (a + n) % 2; b++)
      if (program->kinds[b].bytes == bytes && program->kinds[b].real == program->kinds[a].real && count_of(b) >= count)
        start = run.cells[b] + (count_of(b) - count) / (1 + p % 3) * bytes;
    char *base = count ? start - first[a] * bytes : 0;
    blocks[a] = tables(a, base, bytes);
    void *roots[] = {base, blocks[a] + planes[a], blocks[a]};
    arrays[a] = (Array){roots[program->kinds[a].tables], shapes[a].height, shapes[a].width, last[a] + 1};
  }
  // Threads must round as their caller does. Without them, new code must survive a failed allocation.
  int has_threads = omp_get_max_threads != NULL;
  fesetround(has_threads && mode == PADDED ? FE_TOWARDZERO : FE_TONEAREST);
  feclearexcept(FE_ALL_EXCEPT);
  errno = 0, is_starving = program->may_starve && !is_fed && !has_threads && mode == PADDED && n % 2;
  kernel(n, m, p, arrays, table, run.out);
  is_starving = 0, run.error = errno, run.exceptions = fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  fesetround(FE_TONEAREST);
  for (int a = 0; a < ARRAYS; a++) free(blocks[a]);
  return run;
}

static const char *difference(const Program *program, const Run *wanted, const Run *got) {
  for (int a = 0; a < ARRAYS; a++) {
    int bytes = program->kinds[a].bytes, real = program->kinds[a].real;
    for (long at = 0; at < count_of(a) * bytes; at += bytes)
      if (differs(wanted->cells[a] + at, got->cells[a] + at, bytes, real)) return "an array differs";
  }
  for (int at = 0, real = program->kinds[0].real; at < 32; at += 16)
    if (differs(wanted->out + at, got->out + at, real ? real : 8, real)) return "a scalar differs";
  if (wanted->error != got->error) return wanted->error && got->error ? "errno tells of another failure" : "errno differs";
  return got->exceptions & ~wanted->exceptions ? "a new exception is raised" : NULL;
}

static void trial(int number, int n, int m, int p, enum Mode mode) {
  const Program *program = programs[number];
  measure(program, n, m, p, mode);
  Run wanted = run(program, program->reference, n, m, p, mode), got = run(program, program->kernel, n, m, p, mode);
  const char *problem = difference(program, &wanted, &got);
  if (problem) printf("%d %s at n=%d m=%d p=%d in mode %d\n", number, problem, n, m, p, mode);
  for (int a = 0; a < ARRAYS; a++)
    munmap(wanted.maps[a], room_of(program, a) + 2 * PAGE), munmap(got.maps[a], room_of(program, a) + 2 * PAGE);
}

int main(int argc, char **argv) {
  is_fed = argc > 1;
  static const int sizes[][3] = {{0, 0, 0}, {1, 1, 1},  {2, 3, 1},   {3, 0, 2},    {5, 4, 7},   {6, 10, 5},
                                 {9, 17, 8}, {16, 8, 16}, {13, 33, 11}, {35, 19, 34}, {70, 37, 41}, {131, 97, 67}};
  for (int number = 0; programs[number]; number++)
    for (int i = 0; i < programs[number]->sizes; i++)
      for (int mode = 0; mode < (i >= 8 ? PADDED : programs[number]->may_overlap ? MODES : CROWDED); mode++)
        trial(number, sizes[i][0], sizes[i][1], sizes[i][2], mode);
}
