// One call of a nest on the GPU. After a failure all further steps do nothing, and the program's memory is as it was.
#pragma once
#include "driver.h"
#include "prices.h"

#define LOAD(cell) __atomic_load_n(&(cell), __ATOMIC_ACQUIRE)
#define STORE(cell, value) __atomic_store_n(&(cell), value, __ATOMIC_RELEASE)
#define ADD_TO(cell, value) __atomic_add_fetch(&(cell), value, __ATOMIC_RELAXED)

typedef i64 __attribute__((aligned(8))) Count;

// The cycles for starting the driver, and for having it compile one nest.
static const i64 STARTING = 1500000000, COMPILING = 300000000;
enum { CYCLES_PER_NANOSECOND = 3, MOST_LOSSES = 2, LONG_RUN_BYTES = 64, MOST_BLOCKS = 0x7fffffff };
// In step with `Direction` in Rust.
enum { SEND, FETCH, PLACE };
enum Phase { COPYING, COMPUTING };

// All nests of a program share this. The plugin sets aside 64 zeroed bytes for each of these two.
struct Gpu {
  // What the GPU would have saved so far, had it been started.
  Count missed;
  void *context;
  const char *failure;
};

struct GpuNest {
  Count missed, losses, nanoseconds[2], bytes[2];
  void *module;
  const char *failure;
};

// The plugin sets aside 512 bytes for this.
struct Visit {
  struct Driver driver;
  struct Libc libc;
  struct GpuNest *nest;
  const char *failure;
  int has_context;
  enum Phase phase;
  i64 since, taken;
  // The device's memory, whose first word tells of a domain error, and a mirror of it on the host.
  u64 device;
  char *mirror;
  // The transfers of one array. As long as they are one run of the host's, that needs no mirror.
  i64 direction, low, high;
  const char *run;
};
_Static_assert(sizeof(struct Gpu) <= 64 && sizeof(struct GpuNest) <= 64 && sizeof(struct Visit) <= 512, "they fit");

// The CPU's cycles if the GPU is to be tried, and else 0. A start is paid for by one call or, with `may_learn`, by all
// that would have gained so far. Then a program is never more than twice as slow as with hindsight.
i64 __hedra_gpu_pays(const struct Table *table, const i64 *quantities, struct Gpu *gpu, struct GpuNest *nest, i64 may_learn) {
  u64 prices[STACK] = {0};
  compute_prices(table, key_of(table, quantities), prices);
  i64 on_cpu = (i64)(prices[0] >> FRACTION), saved = least(on_cpu - (i64)(prices[1] >> FRACTION), STARTING + COMPILING);
  if (saved <= 0) return 0;
  if (!may_learn) return saved == STARTING + COMPILING ? on_cpu : 0;
  if (LOAD(nest->module)) return LOAD(nest->losses) < MOST_LOSSES ? on_cpu : 0;
  int is_worth_starting = LOAD(gpu->context) || ADD_TO(gpu->missed, saved) >= STARTING + COMPILING;
  return ADD_TO(nest->missed, saved) >= COMPILING && is_worth_starting ? on_cpu : 0;
}

HELPER i64 now(const struct Visit *visit) {
  Moment moment = {0, 0};
  visit->libc.read_clock(MONOTONIC_CLOCK, &moment);
  return (i64)moment.seconds * 1000000000 + moment.nanoseconds;
}

// Returns whether all is well so far.
HELPER int goes_well(struct Visit *visit, int status, const char *failure) {
  if (status && !visit->failure) visit->failure = status == OUT_OF_MEMORY ? " (too little memory on the GPU)" : failure;
  return !visit->failure;
}

HELPER int settle(struct Visit *visit) {
  const char *failure = visit->phase == COMPUTING ? " (a launch failed)" : " (a copy failed)";
  return !visit->failure && goes_well(visit, visit->driver.wait(STREAM_OF_THREAD), failure);
}

HELPER void count_time(struct Visit *visit) {
  i64 passed = now(visit) - visit->since;
  ADD_TO(visit->nest->nanoseconds[visit->phase], passed);
  visit->since += passed, visit->taken += passed;
}

HELPER int enter(struct Visit *visit, enum Phase phase) {
  if (visit->phase != phase && settle(visit)) count_time(visit), visit->phase = phase;
  return !visit->failure;
}

// Threads may do this at once: the driver hands all the same context.
HELPER const char *connect(struct Visit *visit, struct Gpu *gpu, OpenLibrary *open, FindSymbol *find) {
  void *library = open && find ? open("libcuda.so.1", BIND_NOW) : 0;
  if (!library || !find_all((void **)&visit->libc, LIBC_NAMES, 0, find)) return " (no driver)";
  if (!find_all((void **)&visit->driver, DRIVER_NAMES, library, find)) return " (the driver is too old)";
  void *context = LOAD(gpu->context) ? LOAD(gpu->context) : start_device(&visit->driver, &visit->libc);
  if (!context) return " (no device)";
  STORE(gpu->context, context);
  return 0;
}

HELPER void load_kernels(struct Visit *visit, const char *ptx) {
  void *module = 0, *none = 0;
  int status = visit->driver.load_module(&module, ptx);
  if (!goes_well(visit, status, " (the driver refuses the code; see -hedra-gpu-arch)")) {
    if (status != OUT_OF_MEMORY) STORE(visit->nest->failure, visit->failure);
  } else if (!__atomic_compare_exchange_n(&visit->nest->module, &none, module, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
    visit->driver.unload_module(module);
  }
}

// Returns the address of so many bytes on the device. It is of no use if the visit has failed.
u64 __hedra_gpu_open(struct Visit *visit, struct Gpu *gpu, struct GpuNest *nest, const char *ptx, i64 bytes, OpenLibrary *open,
                     FindSymbol *find) {
  visit->nest = nest, visit->has_context = 0, visit->phase = COPYING, visit->device = 0, visit->mirror = 0;
  visit->taken = visit->low = visit->high = 0;
  visit->failure = LOAD(gpu->failure) ? LOAD(gpu->failure) : LOAD(nest->failure);
  if (visit->failure) return 0;
  visit->failure = connect(visit, gpu, open, find);
  if (visit->failure) return STORE(gpu->failure, visit->failure), 0;
  visit->has_context = goes_well(visit, visit->driver.push_context(LOAD(gpu->context)), " (no device)");
  if (visit->has_context && !LOAD(nest->module)) load_kernels(visit, ptx);
  if (visit->failure) return 0;
  visit->since = now(visit);
  u64 device = 0;
  if (!goes_well(visit, visit->driver.allocate(&device, (Size)bytes), " (too little memory on the GPU)")) return 0;
  visit->device = device, visit->mirror = visit->libc.allocate((Size)bytes);
  if (goes_well(visit, !visit->mirror, " (no memory for buffers)"))
    goes_well(visit, visit->driver.fill(device, 0, sizeof(u32), STREAM_OF_THREAD), " (a copy failed)");
  return device;
}

const char *__hedra_gpu_failure(const struct Visit *visit) { return visit->failure; }

void __hedra_gpu_clear(struct Visit *visit, u64 device, i64 bytes) {
  if (!visit->failure) goes_well(visit, visit->driver.fill(device, 0, (Size)bytes, STREAM_OF_THREAD), " (a copy failed)");
}

HELPER void move_bytes(const struct Visit *visit, char *to, const char *from, i64 bytes) {
  if (bytes >= LONG_RUN_BYTES) visit->libc.copy(to, from, (Size)bytes);
  else PLAIN_LOOP for (i64 at = 0; at < bytes; at++) ((volatile char *)to)[at] = from[at];
}

// So many cells, which lie side by side on the device and `step` bytes apart on the host. If `marks` is not 0, it is the
// device's address of a byte for each, and only cells whose byte is set are placed.
void __hedra_gpu_transfer(struct Visit *visit, i64 direction, u64 device, char *host, i64 count, i64 step, i64 bytes, u64 marks) {
  if (visit->failure) return;
  i64 offset = (i64)(device - visit->device), length = count * bytes;
  int is_dense = step == bytes || count == 1;
  if (direction != PLACE) {
    int is_first = visit->low == visit->high;
    if (is_first) visit->direction = direction, visit->low = visit->high = offset, visit->run = direction == SEND ? host : 0;
    int goes_on = visit->run && is_dense && offset == visit->high && host == visit->run + (visit->high - visit->low);
    if (visit->run && !goes_on) move_bytes(visit, visit->mirror + visit->low, visit->run, visit->high - visit->low), visit->run = 0;
    visit->low = least(visit->low, offset), visit->high = greatest(visit->high, offset + length);
    if (goes_on || direction == FETCH) return;
  }
  if (is_dense && !marks) bytes = length, count = 1;
  PLAIN_LOOP for (i64 at = 0; at < count; at++) {
    char *mirrored = visit->mirror + offset + at * bytes, *own = host + at * step;
    if (!marks || visit->mirror[marks - visit->device + (u64)at])
      move_bytes(visit, direction == SEND ? mirrored : own, direction == SEND ? own : mirrored, bytes);
  }
}

// The driver is done with pageable memory when these calls return.
void __hedra_gpu_flush(struct Visit *visit) {
  i64 low = visit->low, bytes = visit->high - low;
  visit->low = visit->high = 0;
  if (!bytes || !enter(visit, COPYING)) return;
  u64 device = visit->device + (u64)low;
  int status = visit->direction == SEND
                   ? visit->driver.send(device, visit->run ? visit->run : visit->mirror + low, (Size)bytes, STREAM_OF_THREAD)
                   : visit->driver.fetch(visit->mirror + low, device, (Size)bytes, STREAM_OF_THREAD);
  if (goes_well(visit, status, " (a copy failed)")) ADD_TO(visit->nest->bytes[visit->direction], bytes);
}

// `known` keeps the kernel's handle from call to call.
void __hedra_gpu_launch(struct Visit *visit, void **known, const char *name, i64 blocks, i64 threads, void **arguments) {
  if (blocks <= 0 || !enter(visit, COMPUTING)) return;
  void *kernel = LOAD(*known);
  int status = blocks > MOST_BLOCKS || (!kernel && visit->driver.find_kernel(&kernel, LOAD(visit->nest->module), name));
  if (!goes_well(visit, status, " (a launch failed)")) return;
  STORE(*known, kernel);
  status = visit->driver.launch(kernel, (unsigned)blocks, 1, 1, (unsigned)threads, 1, 1, 0, STREAM_OF_THREAD, arguments, 0);
  goes_well(visit, status, " (a launch failed)");
}

// Returns whether a square root has met a negative number.
i64 __hedra_gpu_wait(struct Visit *visit) {
  if (!enter(visit, COPYING)) return 0;
  goes_well(visit, visit->driver.fetch(visit->mirror, visit->device, sizeof(u32), STREAM_OF_THREAD), " (a copy failed)");
  return settle(visit) && *(u32 *)visit->mirror;
}

// `on_cpu` is what the CPU was expected to take, or 0.
void __hedra_gpu_close(struct Visit *visit, i64 on_cpu) {
  if (!visit->has_context) return;
  // Kernels may still be running, and the allocation must outlast them.
  if (visit->failure) visit->driver.wait(STREAM_OF_THREAD);
  if (visit->mirror) visit->libc.release(visit->mirror);
  if (visit->device) visit->driver.release(visit->device), count_time(visit);
  if (on_cpu && visit->taken * CYCLES_PER_NANOSECOND > on_cpu) ADD_TO(visit->nest->losses, 1);
  void *context = 0;
  visit->driver.pop_context(&context);
}

void __hedra_gpu_report(const struct GpuNest *nest, const char *place, Print *print) {
  if (!nest->nanoseconds[COMPUTING]) return;
  print(2, "hedra: %s: %lld ns in kernels, %lld ns in copies, %lld bytes sent, %lld bytes fetched\n", place,
        nest->nanoseconds[COMPUTING], nest->nanoseconds[COPYING], nest->bytes[SEND], nest->bytes[FETCH]);
}
