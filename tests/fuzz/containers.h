// Vectors over the driver's own memory, which keeps its guard pages. None is ever destroyed.
#include <algorithm>
#include <vector>

template <class T> struct Placed {
  using value_type = T;
  T *memory;
  T *allocate(size_t) { return memory; }
  void deallocate(T *, size_t) {}
  void construct(T *) {}
};

template <class T> using Cells = std::vector<T, Placed<T>>;

template <class T> __attribute__((noinline)) Cells<T> &cells(void *memory, long count) {
  return *new Cells<T>(memory ? count : 0, Placed<T>{(T *)memory});
}

template <class T> __attribute__((noinline)) std::vector<Cells<T>> &rows(const Array &array) {
  auto &all = *new std::vector<Cells<T>>;
  for (int y = 0; y < array.height; y++) all.push_back(std::move(cells<T>(((void **)array.data)[y], array.width)));
  return all;
}
