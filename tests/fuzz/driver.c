// Runs each program's `reference`, which is not optimized, and its `kernel` on equal data, and compares all of memory.
// Each array lies against a page that cannot be touched.
#include "driver.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 1 << 16 };

static long most[ARRAYS][3], first[ARRAYS], last[ARRAYS];
static Array shapes[ARRAYS];

void touch(int a, long x, long y, long z) {
  long at = (x * shapes[a].height + y) * shapes[a].width + z, each[3] = {x, y, z};
  for (int d = 0; d < 3; d++) most[a][d] = each[d] > most[a][d] ? each[d] : most[a][d];
  first[a] = at < first[a] ? at : first[a];
  last[a] = at > last[a] ? at : last[a];
}

static unsigned long long state;
static unsigned next(void) { return (state = state * 6364136223846793005ull + 1442695040888963407ull) >> 33; }

// NaNs may differ in sign and payload.
static int differs(const char *x, const char *y, int bytes, int real) {
  if (real && bytes == 4 && *(float *)x != *(float *)x) return *(float *)y == *(float *)y;
  if (real && bytes == 8 && *(double *)x != *(double *)x) return *(double *)y == *(double *)y;
  return memcmp(x, y, bytes);
}

// In mode 1 rows are padded, in mode 2 they run into each other, and in mode 3 two arrays overlap.
static int trial(const Program *program, int n, int m, int p, int mode) {
  unsigned char table[512];
  for (int pass = 0; pass < 2; pass++) {
    for (int a = 0; a < ARRAYS; a++) {
      int width = most[a][2] + 1 + (mode == 1) * (a + 1);
      shapes[a] = (Array){0, most[a][1] + 1, mode == 2 && a == n % ARRAYS && width > 1 ? width - 1 : width};
      most[a][0] = most[a][1] = most[a][2] = last[a] = 0, first[a] = 1l << 40;
    }
    program->measure(n, m, p, 0, 0, 0);
  }
  char *maps[2][ARRAYS], *cells[2][ARRAYS], out[2][16] = {0};
  long sizes[ARRAYS], counts[ARRAYS];
  int errors[2];
  for (int side = 0; side < 2; side++) {
    Array arrays[ARRAYS];
    state = n + 1000 * m;
    for (int i = 0; i < 512; i++) table[i] = next() % 4;
    for (int a = 0; a < ARRAYS; a++) {
      int bytes = program->kinds[a].bytes;
      counts[a] = last[a] < first[a] ? 0 : last[a] - first[a] + 1;
      sizes[a] = (counts[a] * bytes / PAGE + 1) * PAGE;
      char *inside = (maps[side][a] = mmap(0, sizes[a] + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) + PAGE;
      mprotect(inside, sizes[a], PROT_READ | PROT_WRITE);
      char *start = cells[side][a] = (a + m) % 3 ? inside + sizes[a] - counts[a] * bytes : inside;
      for (long i = 0; i < counts[a]; i++) {
        unsigned long long bits = next() * 2654435761ull;
        double value = bits % 1000003 / 1000003.0 - 0.45;
        float single = value;
        memcpy(start + i * bytes, !program->kinds[a].real ? (void *)&bits : bytes == 4 ? (void *)&single : &value, bytes);
      }
      for (int b = 0; b < a && mode == 3 && (a + n) % 2; b++)
        if (program->kinds[b].bytes == bytes && program->kinds[b].real == program->kinds[a].real && counts[b] >= counts[a])
          start = cells[side][b] + (counts[b] - counts[a]) / (1 + p % 3) * bytes;
      char *base = counts[a] ? start - first[a] * bytes : 0, **rows = malloc(shapes[a].height * sizeof *rows);
      for (long y = 0; y < shapes[a].height && base; y++) rows[y] = base + y * shapes[a].width * bytes;
      arrays[a] = (Array){program->kinds[a].rows ? (void *)rows : base, shapes[a].height, shapes[a].width};
    }
    errno = 0;
    (side ? program->kernel : program->reference)(n, m, p, arrays, table, out[side]);
    errors[side] = errno;
  }
  int wrong = errors[0] != errors[1] ? -2 : 0;
  for (int s = 0; s < 2; s++)
    if (differs(out[0] + s * program->kinds[0].bytes, out[1] + s * program->kinds[0].bytes, program->kinds[0].bytes, program->kinds[0].real)) wrong = -1;
  for (int a = 0; a < ARRAYS; a++) {
    for (long at = 0; at < counts[a] * program->kinds[a].bytes; at += program->kinds[a].bytes)
      if (differs(cells[0][a] + at, cells[1][a] + at, program->kinds[a].bytes, program->kinds[a].real)) wrong = a + 1;
    for (int side = 0; side < 2; side++) munmap(maps[side][a], sizes[a] + 2 * PAGE);
  }
  if (wrong) printf("wrong result (%d) at n=%d m=%d p=%d in mode %d\n", wrong, n, m, p, mode);
  return wrong;
}

int main(void) {
  static const int sizes[][3] = {{0, 0, 0}, {1, 1, 1},  {2, 3, 1},   {3, 0, 2},    {5, 4, 7},   {6, 10, 5},
                                 {9, 17, 8}, {16, 8, 16}, {13, 33, 11}, {35, 19, 34}, {70, 37, 41}, {131, 97, 67}};
  int wrong = 0;
  for (const Program *const *program = programs; *program; program++)
    for (int i = 0; i < (*program)->sizes; i++)
      for (int mode = 0; mode < (i < 8 ? 4 : 1); mode++) wrong |= trial(*program, sizes[i][0], sizes[i][1], sizes[i][2], mode);
  return wrong != 0;
}
