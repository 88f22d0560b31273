// Tries a nest's versions against each other, for each class of sizes and on each thread apart.
//
// In a round each version has one turn, so all meet the same phase of the program. Between rounds the quickest runs.
#pragma once
#include "../prices.h"
#include "threads.h"

// The first two are in step with the plugin.
enum { MOST_SIZES = 20, MOST_VERSIONS = 24, MOST_CLASSES = 64, MOST_REASONS = 4 };
// A turn lasts about so long, or for one call. After some rounds, the rest between them grows to so many times their length.
enum { TURN_NANOSECONDS = 50000, LONGEST_TURN = 16, EAGER_ROUNDS = 3, LONGEST_REST = 12 };
// Logarithms to the base 2 have so many bits after the point. A version that takes half as long again has few turns.
enum { LOG_BITS = 10, HOPELESS = 600 };
// A thread's first call finds cold caches and fresh pages, and is compared only with those of other runs.
static const u64 FIRST_CALL = (u64)1 << 60;

// The first sizes are the lengths of loops. The versions include the original.
struct Shape { u32 extents, sizes, versions; };

// The sums are of the logarithm of nanoseconds for each unit of work.
struct Tally {
  u64 calls, work, timed, squares, last_nanoseconds;
  i64 sum;
};

struct Class {
  struct Class *next;
  u64 key, rest, spent;
  u32 rounds, turns, calls_left, version, leader;
  i64 least[MOST_SIZES], most[MOST_SIZES];
  struct Tally tallies[MOST_VERSIONS];
};

struct Trial {
  struct Shape shape;
  struct Class *classes, *last_class;
  u32 class_count;
  i64 last_sizes[MOST_SIZES];
  // The call that is running.
  struct Tally *tally;
  int is_timing;
  u64 start, work;
  struct { const char *reason; u64 calls; } failures[MOST_REASONS];
};

HELPER struct Trial *trial_of(struct Slot *slot) { return slot->trial ? slot->trial : (slot->trial = zeroed(sizeof *slot->trial)); }

// Floating point would raise exceptions that the program could see.
static i64 logarithm(u64 number) {
  int zeros = __builtin_clzll(number);
  i64 result = 63 - zeros;
  u64 mantissa = number << zeros >> 33;
  for (int bit = 0; bit < LOG_BITS; bit++) {
    mantissa = mantissa * mantissa >> 30;
    result = 2 * result + (i64)(mantissa >> 31), mantissa >>= mantissa >> 31;
  }
  return result;
}

static i64 mean(const struct Tally *tally) { return tally->timed ? tally->sum / (i64)tally->timed : (i64)HUGE; }

__attribute__((noinline)) static struct Class *find_class(struct Trial *trial, const i64 *sizes, u64 flag) {
  u64 key = 0;
  for (u32 at = 0; at < trial->shape.extents; at++) key = key << CLASS_BITS | class_of(sizes[at]);
  struct Class *class = trial->classes;
  while (class && class->key != (key | flag)) class = class->next;
  if (!class) {
    class = trial->class_count < MOST_CLASSES ? zeroed(sizeof *class) : 0;
    if (!class) return 0;
    for (u32 at = 0; at < trial->shape.sizes; at++) class->least[at] = class->most[at] = sizes[at];
    class->key = key | flag, trial->class_count++;
    PUSH(trial->classes, class) {}
  }
  for (u32 at = 0; at < trial->shape.sizes; at++) {
    class->least[at] = least(class->least[at], sizes[at]), class->most[at] = greatest(class->most[at], sizes[at]);
    trial->last_sizes[at] = sizes[at];
  }
  return class;
}

static void end_round(struct Class *class, u32 versions) {
  for (u32 version = 0; version < versions; version++)
    if (mean(&class->tallies[version]) < mean(&class->tallies[class->leader])) class->leader = version;
  u64 factor = (u64)least(greatest((i64)class->rounds + 1 - EAGER_ROUNDS, 0), LONGEST_REST);
  class->rest = factor * class->spent / (class->tallies[class->leader].last_nanoseconds + 1);
  class->rounds++, class->turns = 0, class->spent = 0;
}

// Starts the next turn, and returns whether its first call is timed. Each run starts with another version, so that
// several runs also compare a nest that is called once.
__attribute__((noinline)) static int next_turn(struct Class *class, u32 versions, u64 eligible) {
  for (;;) {
    if (class->turns == versions) end_round(class, versions);
    if (class->rest) return class->version = class->leader, 0;
    u32 version = (versions + 1 - (process.earlier_runs + class->rounds + class->turns++) % versions) % versions;
    const struct Tally *tally = &class->tallies[version];
    int is_hopeless = tally->timed > 1 && mean(tally) > mean(&class->tallies[class->leader]) + HOPELESS;
    if (!(eligible >> version & 1) || (is_hopeless && class->rounds & (class->rounds - 1))) continue;
    // A short call would feel that its code has not run for a while.
    u64 length = tally->last_nanoseconds;
    class->version = version, class->calls_left = length ? (u32)least((i64)(TURN_NANOSECONDS / length), LONGEST_TURN) : 0;
    return !class->calls_left;
  }
}

HELPER i64 take_turn(struct Slot *slot, const i64 *sizes, u64 eligible, u64 work) {
  struct Trial *trial = slot->trial;
  i64 differences = slot->calls <= 2 || !trial->last_class;
  PLAIN_LOOP for (u32 at = 0; at < trial->shape.sizes; at++) differences |= sizes[at] ^ trial->last_sizes[at];
  if (differences) trial->last_class = find_class(trial, sizes, slot->calls == 1 ? FIRST_CALL : 0);
  struct Class *class = trial->last_class;
  trial->tally = 0;
  if (!class) return (i64)(eligible >> 1 & 1);
  int is_timed = 0;
  if (class->rest) class->rest--;
  else if (class->calls_left) class->calls_left--, is_timed = 1;
  else is_timed = next_turn(class, trial->shape.versions, eligible);
  u32 version = eligible >> class->version & 1 ? class->version : (u32)(eligible >> 1 & 1);
  trial->tally = &class->tallies[version], trial->work = work, trial->is_timing = is_timed;
  trial->tally->calls++, trial->tally->work += work;
  if (is_timed) trial->start = nanoseconds(CLOCK_MONOTONIC) - this_thread->overhead;
  return version;
}

__attribute__((noinline)) static void stop_timing(struct Trial *trial, const struct Thread *thread) {
  u64 length = (u64)greatest((i64)(nanoseconds(CLOCK_MONOTONIC) - thread->overhead - trial->start), 1);
  i64 cost = logarithm(length) - logarithm(trial->work);
  struct Tally *tally = trial->tally;
  trial->is_timing = 0;
  if (!tally) return;
  tally->timed++, tally->sum += cost, tally->squares += (u64)(cost * cost), tally->last_nanoseconds = length;
  trial->last_class->spent += length;
}

// The call then belongs to no version.
static void count_failure(struct Trial *trial, const char *reason) {
  if (trial->tally) trial->tally->calls--, trial->tally->work -= trial->work;
  trial->tally = 0, trial->is_timing = 0;
  int at = 0;
  while (at < MOST_REASONS - 1 && trial->failures[at].reason && trial->failures[at].reason != reason) at++;
  trial->failures[at].reason = reason, trial->failures[at].calls++;
}
