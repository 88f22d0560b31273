// Whether neighbouring trips of a loop may run side by side.
#pragma once
#include "common.h"

// The bytes that some accesses touch: `start` to `end`, moved by `step` with each trip of the loop, and by a stride
// with each trip of an inner loop. `low` and `high` are room for the ends of it all.
struct Footprint {
  i64 low, high, start, end, step;
  struct { i64 stride, last; } inner[];
};

// What is known when compiling. Bit `array % 32` of another's `partners` says that the two may overlap.
struct Traits {
  u32 flags, array, partners;
};
// A footprint that is `ALONE` must not overlap one of another array at all.
enum { WRITTEN = 1, CHECKED_ITSELF = 2, ALONE = 4 };

// Moves one end of a range by a product. Returns whether that is of a size that memory can have.
HELPER int stretch(i64 *low, i64 *high, i64 stride, i64 last) {
  i64 reach;
  if (__builtin_mul_overflow(stride, greatest(last, 0), &reach) || (u64)(reach + (1ll << 56)) >> 57) return 0;
  *low += least(reach, 0), *high += greatest(reach, 0);
  return 1;
}

// Whether a multiple of `period` lies strictly between two numbers.
HELPER int has_multiple(i64 low, i64 high, u64 period) {
  if (low < 0 && high > 0) return 1;
  if (!period || high <= low) return 0;
  u64 far = (u64)(high > 0 ? high : -low), near = (u64)(high > 0 ? low : -high);
  return (far - 1) / period * period > near;
}

// Inner strides up to the step widen what one trip touches. Longer ones repeat it, at multiples of their common divisor.
HELPER int trips_meet(const struct Footprint *first, const struct Footprint *second, i64 depth, i64 farthest) {
  i64 step = __builtin_llabs(first->step), low = second->start - first->end, high = second->end - first->start;
  u64 period = 0;
  PLAIN_LOOP for (i64 at = 0; at < 2 * depth; at++) {
    const struct Footprint *own = at & 1 ? second : first;
    i64 stride = own->inner[at / 2].stride, last = own->inner[at / 2].last;
    u64 length = (u64)__builtin_llabs(stride);
    if (last <= 0) continue;
    if (length <= (u64)step) stretch(&low, &high, at & 1 ? stride : -stride, last);
    else PLAIN_LOOP while (length) {
      u64 rest = period < length ? period : period % length;
      period = length, length = rest;
    }
  }
  return has_multiple(low - farthest * step, high - step, period) || has_multiple(low + step, high + farthest * step, period);
}

// Whether no two trips that are less than `lanes` apart touch one byte that either writes. Written footprints come first.
int __hedra_can_keep_step(i64 *words, const struct Traits *traits, i64 count, i64 depth, i64 last, i64 lanes) {
#define FOOTPRINT(at) ((struct Footprint *)(words + (at) * (5 + 2 * depth)))
  PLAIN_LOOP for (i64 at = 0; at < count; at++) {
    struct Footprint *own = FOOTPRINT(at);
    i64 low = own->start, high = own->end;
    int fits = stretch(&low, &high, own->step, last);
    PLAIN_LOOP for (i64 level = 0; level < depth; level++)
      fits &= stretch(&low, &high, own->inner[level].stride, own->inner[level].last);
    if (!fits || high < low) return 0;
    own->low = low, own->high = high;
  }
  PLAIN_LOOP for (i64 at = 0; at < count && traits[at].flags & WRITTEN; at++) {
    const struct Footprint *own = FOOTPRINT(at);
    PLAIN_LOOP for (i64 next = at + !!(traits[at].flags & CHECKED_ITSELF); next < count; next++) {
      const struct Footprint *other = FOOTPRINT(next);
      if (other->high <= own->low || own->high <= other->low || !(traits[at].partners >> traits[next].array % 32 & 1)) continue;
      if (traits[at].array != traits[next].array && (traits[at].flags | traits[next].flags) & ALONE) return 0;
      if (own->step != other->step || !own->step) return 0;
      if (last > 0 && trips_meet(own, other, depth, least(lanes - 1, last))) return 0;
    }
  }
  return 1;
}

// What one trip does to the cells of a work array that all trips share. A cell is `FILLED` once the trip has surely
// written it, and `TAKEN` if the trip surely reads it before that.
enum { TAKEN = 1, FILLED = 2 };
enum { READS, WRITES, UNSURE };

// Marks are a byte each, and go eight at a time. So there must be room for seven more after the last.
typedef u64 __attribute__((aligned(1), may_alias)) Marks;

void __hedra_clear_marks(unsigned char *marks, i64 count) {
  PLAIN_LOOP for (i64 at = 0; at < count; at += 8) *(volatile Marks *)(marks + at) = 0;
}

// Returns whether it still holds that no value passes from one trip to another, and that all trips write the same cells.
int __hedra_touch(unsigned char *marks, i64 cells, i64 first, i64 count, i64 how) {
  if (first < 0 || first > cells - count) return 0;
  PLAIN_LOOP for (i64 at = 0; at < count; at += 8) {
    Marks *eight = (Marks *)(marks + first + at);
    u64 unfilled = 0x0101010101010101ull >> 8 * greatest(at + 8 - count, 0) & ~(*eight / FILLED);
    if (!unfilled) continue;
    if (how == UNSURE || (how == WRITES && *eight & unfilled * TAKEN)) return 0;
    *eight |= unfilled * (how == READS ? TAKEN : FILLED);
  }
  return 1;
}
