// What a program calls under -hedra-profile-generate. The plugin links it into each module, and the linker keeps one copy.
//
// Like the rest of the runtime it includes no header, since the same bitcode serves every processor. It is for Linux.

#include "profile/file.h"
#include "profile/threads.h"
#include "profile/trials.h"

#define ENTRY(name) __asm__("hedra.profile." name) __attribute__((weak, used, visibility("hidden")))

// What `leave` gets in place of a slot on a path that has passed no `enter`.
enum { NOT_ENTERED = 1 };

struct Slot *enter(struct Unit *unit, i64 site) ENTRY("enter");
void leave(struct Slot *outer, i64 first, i64 second, i64 third, i64 fourth) ENTRY("leave");
i64 choose(struct Unit *unit, i64 site, const i64 *sizes, i64 shape, i64 eligible, i64 work) ENTRY("choose");
void fail(const char *reason) ENTRY("fail");
void start(struct Unit *unit, i64 sites, const char *path, void (*in_child)(void)) ENTRY("start");
void forget(struct Unit *unit) ENTRY("forget");
void finish(struct Unit *unit, const char *descriptions) ENTRY("finish");

// Returns the slot that the thread's time has gone to until now.
struct Slot *enter(struct Unit *unit, i64 site) {
  struct Slot *slots = known_slots(unit);
  if (!slots) slots = new_slots(unit);
  if (!slots) return this_thread ? this_thread->current : 0;
  struct Thread *thread = this_thread;
  struct Slot *outer = thread->current;
  slots[site].calls++, thread->overhead += ENTRY_NANOSECONDS;
  SET(thread->current, &slots[site]);
  return outer;
}

// The numbers are the trips of the nest's loops, outermost first.
void leave(struct Slot *outer, i64 first, i64 second, i64 third, i64 fourth) {
  struct Thread *thread = this_thread;
  struct Slot *slot = thread ? thread->current : 0;
  if (!slot || slot == outer || (__UINTPTR_TYPE__)outer == NOT_ENTERED) return;
  slot->trips[0] += (u64)first, slot->trips[1] += (u64)second, slot->trips[2] += (u64)third, slot->trips[3] += (u64)fourth;
  if (slot->trial && slot->trial->is_timing) stop_timing(slot->trial, thread);
  SET(thread->current, outer);
}

// The version to run, or 0 for the original. `eligible` has a bit for each, and `shape` is a `struct Shape`.
i64 choose(struct Unit *unit, i64 site, const i64 *sizes, i64 shape, i64 eligible, i64 work) {
  struct Slot *slots = known_slots(unit);
  if (!slots || this_thread->current != &slots[site] || !trial_of(&slots[site])) return 0;
  this_thread->overhead += CHOICE_NANOSECONDS;
  slots[site].trial->shape = (struct Shape){(u32)shape & 255, (u32)shape >> 8 & 255, (u32)shape >> 16};
  return take_turn(&slots[site], sizes, (u64)eligible, (u64)greatest(work, 1));
}

// The guard of the nest that is running has failed.
void fail(const char *reason) {
  struct Slot *slot = this_thread ? this_thread->current : 0;
  if (slot && trial_of(slot)) count_failure(slot->trial, reason);
}

void start(struct Unit *unit, i64 sites, const char *path, void (*in_child)(void)) {
  int error = errno;
  unit->path = absolute(path);
  unit->number = __atomic_add_fetch(&process.units, 1, __ATOMIC_RELAXED);
  unit->sites = (u64)sites;
  if (!process.owner) {
    process.owner = unit, process.earlier_runs = count_runs(unit->path);
    start_threads();
  }
  pthread_atfork(0, 0, in_child);
  errno = error;
}

// After `fork`, what has been counted is the parent's to write.
void forget(struct Unit *unit) {
  for (struct Block *block = unit->blocks; block; block = block->next)
    for (u64 site = 0; site < unit->sites; site++) block->slots[site] = (struct Slot){0};
  if (process.owner == unit) restart_threads();
}

// `descriptions` has a text for the functions, and then one for each site.
void finish(struct Unit *unit, const char *descriptions) {
  int error = errno, is_owner = process.owner == unit;
  if (is_owner) stop_threads();
  write_line(unit, descriptions, is_owner);
  if (is_owner) process.owner = 0, process.outside = 0;
  errno = error;
}
