// What fuzzed programs share with `driver.c`, which they are linked with.
#include <errno.h>
#include <stddef.h>

#define PICK(i) table[i]
// Likewise from 0 to 3, which its type does not tell.
#define WIDE(i) ((const int *)(table + 4096))[i]

#ifdef __cplusplus
extern "C" {
#endif

// A store to `value` leaves the fourth byte alone.
typedef struct __attribute__((packed)) { unsigned value : 24; unsigned char rest; } Packed;
typedef struct { double value; int rest; } Padded;

enum { ARRAYS = 5 };
typedef struct {
  void *data;
  int height, width;
  long count;
} Array;
typedef void Kernel(int n, int m, int p, const Array *arrays, const unsigned char *table, void *out);
typedef struct {
  // For each array: the bytes of an element, those of the floating-point number that it starts with, and how many
  // tables of pointers lead to it.
  struct { int bytes, real, tables; } kinds[ARRAYS];
  // How many of the driver's sizes it is quick enough for.
  int sizes;
  // Whether its arrays may overlap, and whether it can do without `malloc`.
  int may_overlap, may_starve;
  // The first calls `touch` for each cell that the others may use.
  Kernel *measure, *reference, *kernel;
} Program;

// Ends with a null pointer.
extern const Program *const programs[];
void touch(int array, long x, long y, long z);
// A routine with a loop that ends on data.
static inline double routine(double x, double y) {
  for (int step = 0; step < 5 && x < y; step++) x = (x + y) * 0.75;
  return x;
}
// A `measure` for programs that take sections of square arrays.
Kernel touch_squares;

// Under LTO this is in another file, so that loops which call it are nests only at link time.
#ifdef LINKED
long through(long size);
#else
#define through(size) (size)
#endif

#ifdef __cplusplus
}
#include "containers.h"
#endif
