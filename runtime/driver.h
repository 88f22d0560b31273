// NVIDIA's driver and the parts of libc that a visit to the GPU needs. All are looked up by name, so a program links and
// runs without them.
#pragma once
#include "common.h"

typedef void *OpenLibrary(const char *name, int flags);
typedef void *FindSymbol(void *library, const char *name);
typedef __SIZE_TYPE__ Size;
typedef struct { long seconds, nanoseconds; } Moment;

// These are Linux's numbers, and the driver's.
enum { BIND_NOW = 2, SIGNALS_BLOCKED = 0, SIGNALS_SET = 2, MONOTONIC_CLOCK = 1 };
enum { OUT_OF_MEMORY = 2, STREAM_OF_THREAD = 2 };

#define LIBC_NAMES "malloc\0free\0memcpy\0clock_gettime\0pthread_sigmask\0"
struct Libc {
  void *(*allocate)(Size bytes);
  void (*release)(void *memory);
  void *(*copy)(void *to, const void *from, Size bytes);
  int (*read_clock)(int clock, Moment *now);
  int (*mask_signals)(int how, const u64 *set, u64 *before);
};

#define DRIVER_NAMES                                                                                                   \
  "cuInit\0cuDeviceGet\0cuDevicePrimaryCtxRetain\0cuCtxPushCurrent_v2\0cuCtxPopCurrent_v2\0cuModuleLoadData\0"         \
  "cuModuleUnload\0cuModuleGetFunction\0cuMemAlloc_v2\0cuMemFree_v2\0cuMemsetD8Async\0cuMemcpyHtoDAsync_v2\0"          \
  "cuMemcpyDtoHAsync_v2\0cuLaunchKernel\0cuStreamSynchronize\0"
struct Driver {
  int (*start)(unsigned flags);
  int (*find_device)(int *device, int number);
  int (*retain_context)(void **context, int device);
  int (*push_context)(void *context);
  int (*pop_context)(void **context);
  int (*load_module)(void **module, const char *ptx);
  int (*unload_module)(void *module);
  int (*find_kernel)(void **kernel, void *module, const char *name);
  int (*allocate)(u64 *address, Size bytes);
  int (*release)(u64 address);
  int (*fill)(u64 address, unsigned char byte, Size bytes, Size stream);
  int (*send)(u64 to, const void *from, Size bytes, Size stream);
  int (*fetch)(void *to, u64 from, Size bytes, Size stream);
  int (*launch)(void *kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned shared_bytes, Size stream,
                void **arguments, void **extra);
  int (*wait)(Size stream);
};

// Fills a table with the functions that have some names, each ended by a zero. Returns whether all are there.
HELPER int find_all(void **table, const char *names, void *library, FindSymbol *find) {
  PLAIN_LOOP while (*names) {
    *table = find(library, names);
    if (!*table++) return 0;
    PLAIN_LOOP while (*(const volatile char *)names++) {}
  }
  return 1;
}

// The first device's primary context, which CUDA's runtime shares. The driver's threads inherit blocked signals, or they
// would take those that the program waits for. Faults stay open: SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV and SIGSYS.
HELPER void *start_device(const struct Driver *driver, const struct Libc *libc) {
  u64 blocked[16] = {~(u64)0x400004d8}, before[16];
  void *context = 0;
  int device = 0;
  libc->mask_signals(SIGNALS_BLOCKED, blocked, before);
  if (driver->start(0) || driver->find_device(&device, 0) || driver->retain_context(&context, device)) context = 0;
  libc->mask_signals(SIGNALS_SET, before, 0);
  return context;
}
