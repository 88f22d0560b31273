// `nests.c` is built several times, each with a number in BUILD, and all builds are linked with `driver.c`.
#pragma once

// What the sizes n, m and p mean. In step with `SHAPES` in `benches/model.rs`.
enum Form { PLANE, SQUARE, CUBE, GRAM, PRODUCT, SWEEPS };

// Each nest works on three arrays.
typedef void Nest(int n, int m, int p, void *x, void *y, void *z);
void add_nest(int build, const char *name, enum Form form, int bytes, int has_rows, Nest *nest);

#define NEST(name, T, form)                                                                        \
  static void name(int n, int m, int p, T *x, T *y, T *z);                                          \
  __attribute__((constructor)) static void add_##name(void) {                                       \
    add_nest(BUILD, #name, form, sizeof(T), _Generic((T)0, double *: 1, default: 0), (Nest *)name); \
  }                                                                                                 \
  static void name(int n, int m, int p, T *x, T *y, T *z)

#define FOR(i, from, to) for (int i = (from); i < (to); i++)
