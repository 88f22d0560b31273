// A row that starts at the parity of its counters has a linear bound, and its array keeps its true rows.
// SAME:
// RUN: %cc -O3 -fno-vectorize -fno-unroll-loops -S -emit-llvm %s -o - | %opt -passes='print<hedra-scops>' -hedra-only=smooth -disable-output
// CHECK: array p: double, byte strides [51200, 640, 8]
// CHECK: S{{[0-9]}}[i0, i1, i2]
#include "../harness.h"

double p[80][80][80];

KERNEL smooth(int colour, int n, int m) {
  for (int x = 1; x <= n; x++)
    for (int y = 1; y <= m; y++)
      for (int z = 1 + ((x + y + colour) & 1); z <= n; z += 2)
        p[x][y][z] = 0.2 * (p[x - 1][y][z] + p[x][y + 1][z] + p[x][y][z - 1] + p[x][y][z + 1]);
}

static void run(int n, int m, int unused) {
  memcpy(p, doubles(sizeof p / 8), sizeof p);
  for (int colour = -2; colour < 2; colour++) smooth(colour, n % 79, m % 79);
  digest("p", p, sizeof p);
}

MAIN(0, 0, 0)
