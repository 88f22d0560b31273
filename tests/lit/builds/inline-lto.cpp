// The linker keeps another file's copy of an inline function, and inlines this one's with its call of new code.
// RUN: %cc -O3 -DPART=1 -c %s -o 1.o
// RUN: for kind in thin full; do for part in 2 3; do %hedra c++ -O3 -flto=$kind -hedra-stats -DPART=$part -c %s -o $part.o || exit; done; %cc -O3 -flto=$kind -fuse-ld=lld 1.o 2.o 3.o && ./a.out || exit; done
// RUN: for part in 1 2 3; do %hedra c++ -O3 -flto=thin -DPART=$part -c %s -o $part.o || exit; done; %hedra c++ -O3 -flto=thin -fuse-ld=lld 1.o 2.o 3.o && ./a.out
using Step = void(int, int, float *);

inline void scale(int n, int unused, float *a) {
  for (int x = 0; x < n; x++)
    for (int y = 0; y < n; y++) a[y * n + x] += y;
}

void perform(Step *step, float *a);

#if PART == 1
Step *kept = scale;
#elif PART == 2
void perform(Step *step, float *a) { step(400, 0, a); }
#else
float grid[400 * 400];
int main() { return perform(scale, grid), grid[5 * 400 + 3] != 5; }
#endif
