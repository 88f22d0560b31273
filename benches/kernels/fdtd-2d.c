// Maxwell's equations in two dimensions, by finite differences in time.
#include "bench.h"

KERNEL fdtd(int nx, int ny, int steps, double ex[nx][ny], double ey[nx][ny], double hz[nx][ny], double source[steps]) {
  for (int t = 0; t < steps; t++) {
    for (int j = 0; j < ny; j++) ey[0][j] = source[t];
    for (int i = 1; i < nx; i++)
      for (int j = 0; j < ny; j++) ey[i][j] -= 0.5 * (hz[i][j] - hz[i - 1][j]);
    for (int i = 0; i < nx; i++)
      for (int j = 1; j < ny; j++) ex[i][j] -= 0.5 * (hz[i][j] - hz[i][j - 1]);
    for (int i = 0; i < nx - 1; i++)
      for (int j = 0; j < ny - 1; j++) hz[i][j] -= 0.7 * (ex[i][j + 1] - ex[i][j] + ey[i + 1][j] - ey[i][j]);
  }
}

static void run(int nx, int ny, int steps) {
  void *ex = doubles(nx * ny), *ey = doubles(nx * ny), *hz = doubles(nx * ny), *source = doubles(steps);
  TIMED(fdtd(nx, ny, steps, ex, ey, hz, source));
  DIGEST(ex, nx * ny), DIGEST(ey, nx * ny), DIGEST(hz, nx * ny);
}

MAIN(1000, 1200, 200)
