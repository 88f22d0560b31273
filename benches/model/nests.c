// Nests of many kinds, on which the cost model's prices are set beside measured times.
#include "nest.h"
#include <math.h>

NEST(scale_columns, double, PLANE) { FOR(j, 0, m) FOR(i, 0, n) x[i * m + j] = y[i * m + j] * z[j]; }

NEST(column_differences, float, PLANE) { FOR(j, 0, m) FOR(i, 1, n) x[i * m + j] = y[i * m + j] - y[(i - 1) * m + j]; }

NEST(column_recurrence, double, PLANE) { FOR(j, 0, m) FOR(i, 1, n) x[i * m + j] = 0.5 * x[(i - 1) * m + j] + y[i * m + j]; }

NEST(column_energies, float, PLANE) {
  FOR(j, 0, m) {
    float energy = 0;
    FOR(i, 0, n) energy += y[i * m + j] * y[i * m + j];
    x[j] = energy;
  }
}

NEST(add_transposed, float, PLANE) { FOR(i, 0, n) FOR(j, 0, m) x[i * m + j] = y[j * n + i] + z[i * m + j]; }

NEST(quarter_turn, double, PLANE) { FOR(i, 0, n) FOR(j, 0, m) x[j * n + i] = y[(n - 1 - i) * m + j]; }

NEST(turn_samples, short, PLANE) { FOR(i, 0, n) FOR(j, 0, m) x[j * n + i] = y[i * m + j]; }

NEST(row_dots, float, PLANE) {
  FOR(i, 0, n) {
    float dot = 0;
    FOR(j, 0, m) dot += y[i * m + j] * z[i * m + j];
    x[i] = dot;
  }
}

NEST(residual, double, PLANE) {
  FOR(i, 0, n) FOR(j, 0, m) x[i] -= y[i * m + j] * z[j];
}

NEST(scale_table_columns, double *, PLANE) { FOR(j, 0, m) FOR(i, 0, n) x[i][j] = 0.5 * y[i][j]; }

NEST(smooth_rows, double, PLANE) {
  FOR(i, 0, n) FOR(j, 1, m) x[i * m + j] = 0.75 * x[i * m + j - 1] + 0.25 * y[i * m + j];
}

NEST(polynomials, double, PLANE) {
  FOR(i, 0, n) {
    double value = 0;
    FOR(j, 0, m) value = value * y[i] + z[j];
    x[i] = value;
  }
}

NEST(filter, float, PLANE) {
  FOR(i, 0, n) {
    float sum = 0;
    FOR(j, 0, m) sum += y[i + j] * z[j];
    x[i] = sum;
  }
}

NEST(spread, double, PLANE) { FOR(i, 0, n) FOR(j, 0, m) x[i + j] += y[i] * z[j]; }

NEST(band, double, PLANE) {
  FOR(i, 0, n) {
    double sum = 0;
    FOR(j, i < m ? 0 : i - m + 1, i + 1) sum += y[i * m + i - j] * z[j];
    x[i] = sum;
  }
}

NEST(potentials, float, PLANE) {
  FOR(i, 0, n) {
    float sum = 0;
    FOR(j, 0, m) sum += 1 / (1 + (y[i] - z[j]) * (y[i] - z[j]));
    x[i] = sum;
  }
}

NEST(near_potentials, double, PLANE) {
  FOR(i, 0, n) {
    double sum = 0;
    FOR(j, 0, m) if (fabs(y[i] - z[j]) < 0.02) sum += z[j] / sqrt(2 + y[i] * z[j]);
    x[i] = sum;
  }
}

NEST(clip_columns, float, PLANE) { FOR(j, 0, m) FOR(i, 0, n) if (y[i * m + j] > 0.9f) x[i * m + j] = z[j]; }

NEST(nearest, int, PLANE) {
  FOR(j, 0, m) {
    int least = 1 << 30;
    FOR(i, 0, n) least = y[i * m + j] < least ? y[i * m + j] : least;
    x[j] = least;
  }
}

NEST(both_products, double, PLANE) {
  FOR(i, 0, n) FOR(j, 0, m) x[i] += y[i * m + j] * z[j];
  FOR(j, 0, m) FOR(i, 0, n) x[n + j] += y[i * m + j] * z[i];
}

NEST(gradient_then_step, float, PLANE) {
  FOR(i, 0, n) FOR(j, 0, m) x[i * m + j] = y[i * m + j] * y[i * m + j] - z[i * m + j];
  FOR(i, 0, n) FOR(j, 0, m) z[i * m + j] += 0.125f * x[i * m + j];
}

NEST(solve_lower, double, SQUARE) {
  FOR(i, 0, n) {
    double rest = z[i];
    FOR(j, 0, i) rest -= y[i * n + j] * x[j];
    x[i] = rest / (n + 2);
  }
}

NEST(mirror, double, SQUARE) { FOR(i, 0, n) FOR(j, 0, i) x[j * n + i] = x[i * n + j]; }

NEST(eliminate, float, CUBE) {
  FOR(k, 0, n) FOR(i, k + 1, n) FOR(j, k + 1, n) x[i * n + j] -= 1e-3f * x[i * n + k] * x[k * n + j];
}

NEST(gram, double, GRAM) { FOR(i, 0, n) FOR(j, 0, i + 1) FOR(k, 0, m) x[i * n + j] += y[i * m + k] * y[j * m + k]; }

NEST(product_by_rows, double, PRODUCT) { FOR(i, 0, n) FOR(k, 0, p) FOR(j, 0, m) x[i * m + j] += y[i * p + k] * z[k * m + j]; }

NEST(product_by_dots, float, PRODUCT) {
  FOR(i, 0, n) FOR(j, 0, m) {
    float dot = 0;
    FOR(k, 0, p) dot += y[i * p + k] * z[j * p + k];
    x[i * m + j] = dot;
  }
}

NEST(product_by_columns, double, PRODUCT) { FOR(i, 0, n) FOR(j, 0, m) FOR(k, 0, p) x[i * m + j] += y[k * n + i] * z[k * m + j]; }

NEST(shortest_paths, int, PRODUCT) {
  FOR(i, 0, n) FOR(j, 0, m) FOR(k, 0, p) {
    int through = y[i * p + k] / 2 + z[k * m + j] / 2;
    x[i * m + j] = through < x[i * m + j] ? through : x[i * m + j];
  }
}

NEST(diffuse, double, SWEEPS) {
  FOR(t, 0, p) {
    FOR(i, 1, n) FOR(j, 1, m) y[i * (m + 1) + j] = 0.3 * (x[i * (m + 1) + j - 1] + x[(i - 1) * (m + 1) + j] + x[(i + 1) * (m + 1) + j]);
    FOR(i, 1, n) FOR(j, 1, m) x[i * (m + 1) + j] = 0.5 * (y[i * (m + 1) + j] + y[i * (m + 1) + j + 1]);
  }
}

NEST(relax_in_place, float, SWEEPS) {
  FOR(t, 0, p) FOR(i, 1, n) FOR(j, 1, m) x[i * m + j] = 0.3f * (x[(i - 1) * m + j] + x[i * m + j - 1] + y[i * m + j]);
}
