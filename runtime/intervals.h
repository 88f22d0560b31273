// Whether some rows, of which some are written, lie apart.
#pragma once
#include "common.h"

struct Interval {
  i64 start;
  // Twice the length, plus 1 if it is written.
  i64 tag;
};

void __hedra_list_interval(struct Interval *list, i64 index, i64 start, i64 end, i64 is_written) {
  list[index] = (struct Interval){start, 2 * greatest(end - start, 0) + is_written};
}

// Copies intervals into about the order of their addresses, with one pass of a bucket sort.
HELPER void distribute(const struct Interval *from, struct Interval *to, i64 *places, i64 count) {
  i64 low = __INT64_MAX__, high = -__INT64_MAX__;
  PLAIN_LOOP for (i64 at = 0; at < count; at++) {
    places[at] = 0;
    // Small objects on the stack lie far from the rows, and would leave all of those in one bucket.
    if (from[at].tag & 1) low = least(low, from[at].start), high = greatest(high, from[at].start);
  }
  // Buckets are at least as wide as an even share of the addresses.
  i64 shift = greatest(__builtin_clzll((u64)count | 1) + 1 - __builtin_clzll((u64)(high - low) | 1), 0);
  shift = least(shift, 63);
#define BUCKET(interval) greatest(0, least(((interval).start - low) >> shift, count - 1))
  PLAIN_LOOP for (i64 at = 0; at < count; at++) places[BUCKET(from[at])]++;
  PLAIN_LOOP for (i64 at = 0, before = 0; at < count; at++) {
    i64 size = places[at];
    places[at] = before, before += size;
  }
  PLAIN_LOOP for (i64 at = 0; at < count; at++) to[places[BUCKET(from[at])]++] = from[at];
}

// Shell's sort, which is quick on what is nearly in order and never very slow.
HELPER void sort(struct Interval *list, i64 count) {
  PLAIN_LOOP for (i64 gap = count; gap > 1;) {
    gap = greatest((unsigned)gap / 5, 1);
    PLAIN_LOOP for (i64 at = gap; at < count; at++) {
      struct Interval moving = list[at];
      i64 hole = at;
      PLAIN_LOOP for (; hole >= gap && list[hole - gap].start > moving.start; hole -= gap)
        list[hole] = list[hole - gap];
      list[hole] = moving;
    }
  }
}

// Whether no written interval overlaps another. Each of fewer than 2^32 has 40 bytes at `list`, for sorting.
int __hedra_are_apart(struct Interval *list, i64 count) {
  struct Interval *sorted = list + count;
  distribute(list, sorted, (i64 *)(sorted + count), count);
  sort(sorted, count);
  i64 any_end = -__INT64_MAX__, written_end = -__INT64_MAX__;
  PLAIN_LOOP for (i64 at = 0; at < count; at++) {
    i64 start = sorted[at].start, is_written = sorted[at].tag & 1, end = start + (i64)((u64)sorted[at].tag >> 1);
    if (start < (is_written ? any_end : written_end)) return 0;
    any_end = greatest(any_end, end);
    if (is_written) written_end = greatest(written_end, end);
  }
  return 1;
}
