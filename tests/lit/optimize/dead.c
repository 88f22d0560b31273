// Stores that are overwritten unread go, and those that something may read stay.
// RUN: %cc -O3 -march=native %load -Rpass=hedra -fno-caret-diagnostics -c %s
// CHECK: dead.c:10:{{.*}} removed stores that are overwritten
// CHECK-NOT: removed stores
// SAME:
#include "../harness.h"

// Only the last step's snapshot is ever seen.
KERNEL snapshots(int steps, int n, double shot[n][n], const double field[n][n]) {
  for (int t = 0; t < steps; t++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) shot[i][j] = field[j][i] * t;
}

KERNEL sometimes(int steps, int n, double shot[n][n], const double field[n][n]) {
  for (int t = 0; t < steps; t++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        if (field[j][i] * steps > t) shot[i][j] = t;
}

KERNEL read_between(int steps, int n, double shot[n][n], double sum[n][n]) {
  for (int t = 0; t < steps; t++)
    for (int i = 1; i < n; i++)
      for (int j = 0; j < n; j++) sum[j][i] += shot[i - 1][j], shot[i][j] = t + j;
}

static void run(int n, int steps, int unused) {
  void *shot = doubles(n * n), *field = doubles(n * n);
  snapshots(steps, n, shot, field), DIGEST(shot, n * n);
  sometimes(steps, n, shot, field), DIGEST(shot, n * n);
  read_between(steps, n, shot, field), DIGEST(field, n * n);
}

MAIN(100, 5, 0)
