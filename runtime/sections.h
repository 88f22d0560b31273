// Copies one section of a Fortran array to another, where flang's library would go through a temporary.
#pragma once
#include "common.h"

typedef __INTPTR_TYPE__ Index;
enum { DESCRIPTOR_VERSION = 20240719, LAST_PLAIN_TYPE = 39, MOST_RANK = 7, SHORT_RUN_BYTES = 256 };

// As in flang's ISO_Fortran_binding.h.
typedef struct {
  char *base;
  Index bytes;
  int version;
  unsigned char rank, type, attribute, extra;
  struct { Index lower, extent, stride; } dims[];
} Descriptor;

typedef struct { Index extent, to, from; } Walk;

HELPER Index magnitude(Index stride) { return stride < 0 ? -stride : stride; }

HELPER int are_alike(const Descriptor *to, const Descriptor *from) {
  return to->version == DESCRIPTOR_VERSION && from->version == DESCRIPTOR_VERSION && to->base && from->base &&
         to->rank == from->rank && to->rank <= MOST_RANK && to->type == from->type && to->type &&
         to->type <= LAST_PLAIN_TYPE && to->bytes == from->bytes && to->bytes > 0 && to->bytes % 4 == 0 &&
         !((to->extra | from->extra) & 1);
}

// 1 or -1 if copying in that direction reads each word before it is overwritten, and else 0. The target starts `gap`
// bytes after the source.
HELPER int safe_direction(const Walk *walks, int count, Index gap, Index word) {
  Index to_span = word, from_span = word, low_gap = gap;
  int is_shifted = 1;
  PLAIN_LOOP for (const Walk *own = walks; own < walks + count; own++) {
    low_gap += (least(own->to, 0) - least(own->from, 0)) * (own->extent - 1);
    is_shifted &= own->to == own->from && own->to >= to_span;
    to_span += magnitude(own->to) * (own->extent - 1), from_span += magnitude(own->from) * (own->extent - 1);
  }
  if (low_gap >= from_span || -low_gap >= to_span) return 1;
  // Both run upwards through memory in step, as in `memmove`.
  if (is_shifted) return gap > 0 ? -1 : 1;
  // Or the two lie side by side in each row or plane, perhaps mirrored.
  Index span = word, apart = magnitude(low_gap);
  int is_beside = apart >= span;
  PLAIN_LOOP for (const Walk *own = walks; own < walks + count; own++) {
    Index stride = magnitude(own->to);
    if (stride != magnitude(own->from)) return 0;
    span += stride * (own->extent - 1);
    is_beside = apart >= span || (is_beside && apart + span - stride * (own->extent - 1) <= stride);
  }
  return is_beside;
}

HELPER void copy_plane(char *to, const char *from, Walk row, Walk rows, Index word) {
  PLAIN_LOOP for (Index outer = rows.extent; outer--; to += rows.to, from += rows.from) {
    char *target = to;
    const char *source = from;
    PLAIN_LOOP for (Index inner = row.extent; inner--; target += row.to, source += row.from) {
      u64 bits;
      if (word == 8) __builtin_memcpy_inline(&bits, source, 8), __builtin_memcpy_inline(target, &bits, 8);
      else __builtin_memcpy_inline(&bits, source, 4), __builtin_memcpy_inline(target, &bits, 4);
    }
  }
}

// Returns 0, with nothing done, for what is the library's: other types and shapes, one long run, tangled sections.
i64 __hedra_copy_section(const Descriptor *target, const Descriptor *source) {
  if (!are_alike(target, source)) return 0;
  Walk walks[MOST_RANK + 3];
  Index word = target->bytes % 8 ? 4 : 8, run = target->bytes, done[MOST_RANK + 3];
  int count = 0, is_one_run = 1;
  if (run > word) walks[count++] = (Walk){word == 8 ? run >> 3 : run >> 2, word, word};
  PLAIN_LOOP for (int dim = 0; dim < target->rank; dim++) {
    Walk own = {target->dims[dim].extent, target->dims[dim].stride, source->dims[dim].stride};
    if (own.extent <= 0 || own.extent != source->dims[dim].extent) return 0;
    if (own.extent == 1) continue;
    is_one_run &= own.to == run && own.from == run;
    run *= own.extent, walks[count++] = own;
  }
  if (is_one_run && run > SHORT_RUN_BYTES) return 0;
  char *to = target->base, *from = source->base;
  int direction = safe_direction(walks, count, (Index)to - (Index)from, word);
  if (!direction) return 0;
  PLAIN_LOOP for (Walk *own = walks; own < walks + count; own++) {
    done[own - walks] = 0;
    if (direction > 0) continue;
    to += own->to * (own->extent - 1), from += own->from * (own->extent - 1);
    own->to = -own->to, own->from = -own->from;
  }
  walks[count] = walks[count + 1] = (Walk){1, 0, 0};
  PLAIN_LOOP for (;;) {
    if (word == 8) copy_plane(to, from, walks[0], walks[1], 8);
    else copy_plane(to, from, walks[0], walks[1], 4);
    int dim = 2;
    PLAIN_LOOP for (; dim < count && ++done[dim] == walks[dim].extent; dim++) {
      to -= walks[dim].to * (done[dim] - 1), from -= walks[dim].from * (done[dim] - 1);
      done[dim] = 0;
    }
    if (dim >= count) return 1;
    to += walks[dim].to, from += walks[dim].from;
  }
}
