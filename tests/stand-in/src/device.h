// What translated kernels run on. A thread is a function that returns at each barrier and goes on from there.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uint8_t u8, b8, pred;
typedef uint16_t u16, b16;
typedef uint32_t u32, b32;
typedef uint64_t u64, b64;
typedef unsigned __int128 u128;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef __int128 s128;
typedef float f32;
typedef double f64;

#define f32_of(x) ((union { u32 bits; f32 real; }){.bits = (x)}.real)
#define f64_of(x) ((union { u64 bits; f64 real; }){.bits = (x)}.real)
#define of_f32(x) ((union { u32 bits; f32 real; }){.real = (x)}.bits)
#define of_f64(x) ((union { u64 bits; f64 real; }){.real = (x)}.bits)

enum { SHARED = 1 << 24, LOCAL = 1 << 28, MOST_SHARED = 48 << 10, RUBBISH = 0xa5, ENDED = -1 };

struct Allocation { u64 start, bytes; u8 *cells; };
struct Launch { u32 blocks, threads; char **arguments; struct Allocation *allocations; size_t count; };
struct Thread { const struct Launch *launch; u32 block, number; int barrier; u64 *registers; struct Allocation shared, local; };

static void fault(const char *what) {
  fprintf(stderr, "stand-in: %s\n", what);
  abort();
}

static void *within(const struct Allocation *in, u64 address, u64 bytes) {
  return address >= in->start && address - in->start + bytes <= in->bytes ? in->cells + (address - in->start) : 0;
}

static void *at(const struct Thread *thread, u64 address, u64 bytes) {
  void *cells = within(address < LOCAL ? &thread->shared : &thread->local, address, bytes);
  for (size_t i = 0; i < thread->launch->count && !cells; i++) cells = within(&thread->launch->allocations[i], address, bytes);
  if (!cells || address % bytes) fault(cells ? "a kernel's access is misaligned" : "a kernel's access is out of bounds");
  return cells;
}

static u64 field(u64 value, u32 first, u32 length, int is_signed) {
  value <<= 64 - first - length;
  return is_signed ? (u64)((s64)value >> (64 - length)) : value >> (64 - length);
}

static u32 permuted(u32 low, u32 high, u32 choices) {
  u32 result = 0;
  for (int i = 0; i < 4; i++, choices >>= 4) {
    s8 byte = ((u64)high << 32 | low) >> 8 * (choices & 7);
    result |= (u32)(u8)(choices & 8 ? byte >> 7 : byte) << 8 * i;
  }
  return result;
}

static u32 leading_zeros(u64 value, u32 bits) { return value ? __builtin_clzll(value) - (64 - bits) : bits; }

static u64 reversed(u64 value, u32 bits) {
  u64 result = 0;
  for (; bits--; value >>= 1) result = result << 1 | (value & 1);
  return result;
}

static s128 saturated(f64 whole, s128 least, s128 most) { return whole != whole ? 0 : whole <= least ? least : whole >= most ? most : (s128)whole; }
static f64 smaller(f64 a, f64 b) { return a == b ? (signbit(a) ? a : b) : fmin(a, b); }
static f64 larger(f64 a, f64 b) { return a == b ? (signbit(a) ? b : a) : fmax(a, b); }

// Blocks run backwards, and threads in a direction that turns at each barrier, so that a race changes the result.
static void run(const struct Launch *launch, int (*step)(struct Thread *), u32 most_threads, u64 registers, u64 shared, u64 local) {
  u32 count = launch->threads;
  if (count > most_threads || shared > MOST_SHARED) fault("a block is too large");
  struct Thread *threads = calloc(count, sizeof *threads);
  u64 own = (registers * 8 + local + 15) / 16 * 16, bytes = count * own + shared;
  u8 *memory = malloc(bytes);
  for (u32 block = launch->blocks; block--;) {
    memset(memory, RUBBISH, bytes);
    for (u32 i = 0; i < count; i++)
      threads[i] = (struct Thread){launch, block, i, 0, (u64 *)(memory + i * own), {SHARED, shared, memory + count * own},
                                   {LOCAL, local, memory + i * own + registers * 8}};
    for (u32 turn = block; threads[0].barrier != ENDED; turn++) {
      for (u32 i = 0; i < count; i++) {
        struct Thread *thread = &threads[turn % 2 ? i : count - 1 - i];
        thread->barrier = step(thread);
      }
      for (u32 i = 0; i < count; i++)
        if (threads[i].barrier != threads[0].barrier) fault("a block's threads do not meet at one barrier");
    }
  }
  free(threads), free(memory);
}
