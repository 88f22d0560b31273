// Where time goes. Each thread notes the nest that it is in, and one more thread looks at them all in turn.
//
// So a nest pays a few stores, however short it is, and the program gets no signal. Each thread counts in memory of its
// own, which is never freed: a later thread goes on with it.
#pragma once
#include "libc.h"

// Libraries share these with the program, so that no time counts twice.
#define SHARED(name) __asm__("hedra.profile." name) __attribute__((weak, used))

typedef u64 Count __attribute__((aligned(8)));
enum { COUNTED_LOOPS = 4, SAMPLE_NANOSECONDS = 400000 };
// About what the profiler adds to a nest, which a trial around it must not count.
enum { ENTRY_NANOSECONDS = 4, CHOICE_NANOSECONDS = 6 };

// What one thread has seen of one site. Its time is without that of the sites inside it.
struct Slot {
  Count calls, time, trips[COUNTED_LOOPS];
  struct Trial *trial;
};

struct Block {
  struct Block *next;
  struct Slot slots[];
};

// The sites of one module. The plugin sets aside 64 zeroed bytes for this.
struct Unit {
  u64 sites;
  u32 number;
  const char *path;
  struct Block *blocks;
};

enum State { FREE, CLAIMED, RUNNING };

struct Thread {
  struct Thread *next;
  struct Slot *current;
  u64 overhead;
  Count sampled_until;
  int state, clock;
  // By the number of their unit.
  struct Slot **slots;
  u32 room;
};

struct Process {
  Count outside;
  struct Thread *threads;
  // The unit that has started the sampler, and stops it.
  struct Unit *owner;
  size_t sampler;
  u32 units, earlier_runs;
  unsigned key;
  int has_key, is_sampling, has_complained;
};

struct Process process SHARED("process");
_Thread_local struct Thread *this_thread SHARED("thread");

#define PUSH(list, item)                                                                                               \
  for ((item)->next = GET(list); !__atomic_compare_exchange_n(&(list), &(item)->next, (item), 0, __ATOMIC_RELEASE, __ATOMIC_RELAXED);)
#define ACQUIRE(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)

// Gives a thread's CPU time since its last sample to the nest that it is in.
static void sample(struct Thread *thread) {
  struct Slot *slot = GET(thread->current);
  u64 last = GET(thread->sampled_until), now = nanoseconds(thread->clock);
  if (now > last && __atomic_compare_exchange_n(&thread->sampled_until, &last, now, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
    __atomic_fetch_add(slot ? &slot->time : &process.outside, now - last, __ATOMIC_RELAXED);
}

// Returns whether any thread is running.
static int sample_all(void) {
  int any = 0;
  for (struct Thread *thread = ACQUIRE(process.threads); thread; thread = thread->next)
    if (ACQUIRE(thread->state) == RUNNING) sample(thread), any = 1;
  return any;
}

// It ends with the last thread, or it would keep a program alive whose `main` calls pthread_exit.
static void *keep_sampling(void *nothing) {
  while (GET(process.is_sampling) && sample_all()) nanosleep(&(struct Time){0, SAMPLE_NANOSECONDS}, 0);
  SET(process.is_sampling, 0);
  return nothing;
}

static void start_sampler(void) {
  if (!process.has_key || __atomic_exchange_n(&process.is_sampling, 1, __ATOMIC_RELAXED)) return;
  struct Signals all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int error = pthread_create(&process.sampler, 0, keep_sampling, 0);
  pthread_sigmask(SIG_SETMASK, &before, 0);
  if (error) process.sampler = 0, dprintf(2, "hedra: the profile will lack times, since no thread can start: %s\n", strerror(error));
}

static void end_thread(void *memory) {
  struct Thread *thread = memory;
  sample(thread);
  this_thread = 0;
  __atomic_store_n(&thread->state, FREE, __ATOMIC_RELEASE);
}

static void begin_thread(struct Thread *thread) {
  pthread_getcpuclockid(pthread_self(), &thread->clock);
  SET(thread->current, 0), SET(thread->sampled_until, 0);
  __atomic_store_n(&thread->state, RUNNING, __ATOMIC_RELEASE);
  this_thread = thread;
  if (process.has_key) pthread_setspecific(process.key, thread);
  sample(thread);
  start_sampler();
}

// Returns whether the calling thread has its record.
static int join_threads(void) {
  if (this_thread) return 1;
  struct Thread *thread = ACQUIRE(process.threads);
  while (thread && !__atomic_compare_exchange_n(&thread->state, &(int){FREE}, CLAIMED, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
    thread = thread->next;
  if (!thread) {
    thread = zeroed(sizeof *thread);
    if (!thread) return 0;
    thread->state = CLAIMED;
    PUSH(process.threads, thread) {}
  }
  int error = errno;
  begin_thread(thread);
  errno = error;
  return 1;
}

static void start_threads(void) {
  process.has_key = !pthread_key_create(&process.key, end_thread);
  if (join_threads()) start_sampler();
}

// Only the calling thread lives on in the child of a `fork`.
static void restart_threads(void) {
  for (struct Thread *thread = process.threads; thread; thread = thread->next) thread->state = FREE;
  process.outside = 0, process.is_sampling = 0, process.sampler = 0;
  if (!this_thread) return;
  struct Slot *current = this_thread->current;
  begin_thread(this_thread);
  SET(this_thread->current, current);
}

// The library that has this code may be about to go.
static void stop_threads(void) {
  if (process.has_key) process.has_key = 0, pthread_key_delete(process.key);
  SET(process.is_sampling, 0);
  if (process.sampler) pthread_join(process.sampler, 0), process.sampler = 0;
  sample_all();
}

HELPER struct Slot *known_slots(const struct Unit *unit) {
  const struct Thread *thread = this_thread;
  return thread && unit->number < thread->room ? thread->slots[unit->number] : 0;
}

// Null before the unit has started, and without memory.
__attribute__((noinline)) static struct Slot *new_slots(struct Unit *unit) {
  if (!unit->number || !join_threads()) return 0;
  struct Thread *thread = this_thread;
  if (unit->number >= thread->room) {
    struct Slot **more = (struct Slot **)zeroed(2 * sizeof *more * unit->number);
    if (!more) return 0;
    for (u32 at = 0; at < thread->room; at++) more[at] = thread->slots[at];
    free((void *)thread->slots);
    thread->slots = more, thread->room = 2 * unit->number;
  }
  if (thread->slots[unit->number]) return thread->slots[unit->number];
  struct Block *block = zeroed(sizeof *block + (size_t)unit->sites * sizeof(struct Slot));
  if (!block) return 0;
  PUSH(unit->blocks, block) {}
  return thread->slots[unit->number] = block->slots;
}
