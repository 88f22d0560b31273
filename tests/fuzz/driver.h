// What fuzzed programs share with `driver.c`, which they are linked with.
#include <stddef.h>

#define PICK(i) table[i]

enum { ARRAYS = 5 };
typedef struct {
  void *data;
  int height, width;
} Array;
typedef void Kernel(int n, int m, int p, const Array *arrays, const unsigned char *table, void *out);
typedef struct {
  // For each array: the bytes of an element, whether it is floating-point, and whether it is a table of rows.
  struct { int bytes, real, rows; } kinds[ARRAYS];
  // How many of the driver's sizes it is quick enough for.
  int sizes;
  // The first calls `touch` for each cell that the others may use.
  Kernel *measure, *reference, *kernel;
} Program;

// Ends with a null pointer.
extern const Program *const programs[];
void touch(int array, long x, long y, long z);
