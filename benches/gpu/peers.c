// Usage: peers N [CUBLAS]. Prints the seconds of NVIDIA's own code on the GPU, each the best of five: a copy of a `double`
// matrix of N a side, and a product in `float` without tensor cores. The second is `-` where cuBLAS does not load.
#include "../kernels/bench.h"
#include <dlfcn.h>

enum { RUNS = 5, PEDANTIC_MATH = 2, AS_IT_IS = 0 };

// Calls a function that takes the types of its arguments, and ends the program if that fails.
#define CALL(library, name, types, ...)                                          \
  do {                                                                           \
    int (*function) types = dlsym(library, #name);                               \
    int status = function ? function(__VA_ARGS__) : -1;                          \
    if (status) fprintf(stderr, "peers: " #name " fails with %d\n", status), exit(1); \
  } while (0)

#define BEST(best, call)                                    \
  for (int run = 0; run < RUNS; run++) {                    \
    double start = clock_seconds();                         \
    call;                                                   \
    CALL(driver, cuStreamSynchronize, (void *), NULL);      \
    best = fmin(best, clock_seconds() - start);             \
  }

int main(int argc, char **argv) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW), *blas = argc > 2 ? dlopen(argv[2], RTLD_NOW) : NULL, *context, *handle;
  int n = argc > 1 ? atoi(argv[1]) : 0, device;
  if (!driver || n < 1) return fprintf(stderr, "peers: %s\n", driver ? "usage: peers N [CUBLAS]" : dlerror()), 1;
  CALL(driver, cuInit, (unsigned), 0);
  CALL(driver, cuDeviceGet, (int *, int), &device, 0);
  CALL(driver, cuDevicePrimaryCtxRetain, (void **, int), &context, device);
  CALL(driver, cuCtxPushCurrent_v2, (void *), context);
  size_t bytes = sizeof(float) * n * n;
  uint64_t cells;
  CALL(driver, cuMemAlloc_v2, (uint64_t *, size_t), &cells, 4 * bytes);
  CALL(driver, cuMemcpyHtoDAsync_v2, (uint64_t, void *, size_t, void *), cells, floats((size_t)4 * n * n), 4 * bytes, NULL);
  double copy = INFINITY, product = INFINITY;
  BEST(copy, CALL(driver, cuMemcpyDtoDAsync_v2, (uint64_t, uint64_t, size_t, void *), cells + 2 * bytes, cells, 2 * bytes, NULL));
  printf("%.9f ", copy);
  if (!blas) return puts("-"), 0;
  float one = 1;
  CALL(blas, cublasCreate_v2, (void **), &handle);
  CALL(blas, cublasSetMathMode, (void *, int), handle, PEDANTIC_MATH);
  BEST(product, CALL(blas, cublasSgemm_v2, (void *, int, int, int, int, int, float *, uint64_t, int, uint64_t, int, float *, uint64_t, int),
                     handle, AS_IT_IS, AS_IT_IS, n, n, n, &one, cells, n, cells + bytes, n, &one, cells + 2 * bytes, n));
  printf("%.9f\n", product);
}
