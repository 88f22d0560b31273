// Copies and fills take every byte of an element, also where its other stores do not.
// SAME:
#include "../harness.h"

struct __attribute__((packed)) sample { int level : 24; char channel; };

KERNEL copied(int n, int m, struct sample to[n][m], struct sample from[n][m]) {
  for (int i = 0; i < n; i++) {
    memcpy(to[i], from[i], sizeof to[i]);
    for (int j = 0; j < m; j++) to[i][j].level ^= from[n - 1 - i][j].level;
  }
}

// The stores do not make the copy dead.
KERNEL overwritten(int n, int m, struct sample to[n][m], struct sample from[n][m]) {
  for (int i = 0; i < n; i++) {
    memcpy(to[i], from[i], sizeof to[i]);
    for (int j = 0; j < m; j++) to[i][j].level = i - j;
  }
}

KERNEL cleared(int n, int m, struct sample to[n][m]) {
  for (int i = 1; i < n; i++) {
    memset(to[i], 0, sizeof to[i]);
    for (int j = 0; j < m; j++) to[i][j].level = to[i - 1][j].level / 2;
  }
}

KERNEL extended(int n, int m, long double to[n][m], long double from[n][m]) {
  for (int i = 0; i < n; i++) {
    memcpy(to[i], from[i], sizeof to[i]);
    for (int j = 0; j < m; j++) to[i][j] = i + j;
  }
}

static void run(int n, int m, int unused) {
  void *to;
  copied(n, m, to = doubles(n * m), doubles(n * m)), DIGEST(to, n * m);
  overwritten(n, m, to = doubles(n * m), doubles(n * m)), DIGEST(to, n * m);
  cleared(n, m, to = doubles(n * m)), DIGEST(to, n * m);
  extended(n, m, to = doubles(2 * n * m), doubles(2 * n * m)), DIGEST(to, 2 * n * m);
}

MAIN(0, 0, 0)
