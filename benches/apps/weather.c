// One step of an ocean model over global fields: pressure by integrating down each column, then its gradient.
#include "../kernels/bench.h"

static int nx, ny, nz;
static double *temperature, *salinity, *density, *pressure, *east, *north;
#define AT(field, i, j, k) field[(i) + nx * ((j) + ny * (k))]

KERNEL step(double dt) {
  for (int k = 0; k < nz; k++)
    for (int j = 0; j < ny; j++)
      for (int i = 0; i < nx; i++)
        AT(density, i, j, k) = 1027 - 0.17 * AT(temperature, i, j, k) + 0.78 * AT(salinity, i, j, k);
  for (int j = 0; j < ny; j++)
    for (int i = 0; i < nx; i++) {
      double above = 0;
      for (int k = 0; k < nz; k++) {
        AT(pressure, i, j, k) = above + 4.9 * AT(density, i, j, k);
        above += 9.8 * AT(density, i, j, k);
      }
    }
  for (int i = 1; i < nx; i++)
    for (int j = 1; j < ny; j++)
      for (int k = 0; k < nz; k++) {
        AT(east, i, j, k) -= dt * (AT(pressure, i, j, k) - AT(pressure, i - 1, j, k));
        AT(north, i, j, k) -= dt * (AT(pressure, i, j, k) - AT(pressure, i, j - 1, k));
      }
}

static void run(int x, int y, int z) {
  nx = x, ny = y, nz = z;
  double **fields[] = {&temperature, &salinity, &density, &pressure, &east, &north};
  for (int f = 0; f < 6; f++) *fields[f] = doubles(nx * ny * nz);
  for (int repeat = 0; repeat < 5; repeat++) TIMED(step(1e-4));
  DIGEST(east, nx * ny * nz);
  DIGEST(north, nx * ny * nz);
}

MAIN(260, 240, 50)
