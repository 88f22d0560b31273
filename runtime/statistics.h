// -hedra-stats: how often a nest took each path.
#pragma once
#include "common.h"

// The plugin sets aside 32 zeroed bytes for this.
struct __attribute__((aligned(8))) Statistics {
  i64 counts[3];
  // Why the guard last failed.
  const char *reason;
};

typedef int Print(int descriptor, const char *format, ...);

// `reason` may be null.
void __hedra_count(struct Statistics *statistics, i64 outcome, const char *reason) {
  typedef i64 Aligned __attribute__((aligned(8)));
  __atomic_fetch_add((Aligned *)&statistics->counts[outcome], 1, __ATOMIC_RELAXED);
  if (reason) __atomic_store_n(&statistics->reason, reason, __ATOMIC_RELAXED);
}

void __hedra_report(const struct Statistics *statistics, const char *place, Print *print) {
  const i64 *counts = statistics->counts;
  print(2, "hedra: %s: %lld optimized, %lld too small, %lld failed%s\n", place, counts[0], counts[1], counts[2],
        statistics->reason ? statistics->reason : "");
}
