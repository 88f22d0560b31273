// -hedra-stats: how often a nest took each path.
#pragma once
#include "common.h"

// The plugin sets aside 56 zeroed bytes for this.
struct __attribute__((aligned(8))) Statistics {
  i64 counts[4], serial;
  // Why the guard last failed, and why code for threads last ran on one.
  const char *reason, *why_serial;
};

typedef i64 Aligned __attribute__((aligned(8)));

// `reason` may be null.
void __hedra_count(struct Statistics *statistics, i64 outcome, const char *reason) {
  __atomic_fetch_add((Aligned *)&statistics->counts[outcome], 1, __ATOMIC_RELAXED);
  if (reason) __atomic_store_n(&statistics->reason, reason, __ATOMIC_RELAXED);
}

void __hedra_count_serial(struct Statistics *statistics, const char *reason) {
  __atomic_fetch_add((Aligned *)&statistics->serial, 1, __ATOMIC_RELAXED);
  SET(statistics->why_serial, reason);
}

void __hedra_report(const struct Statistics *statistics, const char *place, Print *print) {
  const i64 *counts = statistics->counts;
  print(2, "hedra: %s: %lld optimized, %lld too small, %lld failed%s", place, counts[0], counts[1], counts[2],
        statistics->reason ? statistics->reason : "");
  print(2, counts[3] ? ", %lld left to the original by price or by trial\n" : "\n", counts[3]);
  if (statistics->serial) print(2, "hedra: %s: %lld on one thread (%s)\n", place, statistics->serial, statistics->why_serial);
}
