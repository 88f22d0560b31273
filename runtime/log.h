// -hedra-verify: a log of the cells that a nest writes, with what they held before and after the new code.
#pragma once
#include "common.h"

union Content {
  unsigned char bytes[16];
  unsigned single;
  u64 words[2];
};

// The plugin sets aside 48 bytes for each. The last has a size of 0.
struct Entry {
  void *cell;
  unsigned size;
  // For a floating-point value, else 0.
  unsigned float_bits;
  union Content before, after;
};

// Returns the place for the next entry.
struct Entry *__hedra_log_cell(struct Entry *entry, void *cell, i64 size, i64 float_bits) {
  entry->cell = cell, entry->size = (unsigned)size, entry->float_bits = (unsigned)float_bits;
  entry->before.words[0] = entry->before.words[1] = entry->after.words[0] = entry->after.words[1] = 0;
  __builtin_memcpy(&entry->before, cell, entry->size);
  return entry + 1;
}

void __hedra_end_log(struct Entry *entry) { entry->size = 0; }

// Notes what the new code has written, and takes it back.
void __hedra_undo(struct Entry *log) {
  // A cell can have several entries, so all are noted before any is restored.
  PLAIN_LOOP for (struct Entry *entry = log; entry->size; entry++)
    __builtin_memcpy(&entry->after, entry->cell, entry->size);
  PLAIN_LOOP for (struct Entry *entry = log; entry->size; entry++)
    __builtin_memcpy(entry->cell, &entry->before, entry->size);
}

HELPER int is_nan(const union Content *content, unsigned float_bits) {
  // Without its sign, a NaN is above infinity.
  if (float_bits == 32) return content->single << 1 > 0xff000000U;
  return float_bits == 64 && content->words[0] << 1 > 0xffeULL << 52;
}

// The first cell that no longer holds what the new code left there, or null. All NaNs count as one.
void *__hedra_first_difference(struct Entry *log) {
  PLAIN_LOOP for (struct Entry *entry = log; entry->size; entry++) {
    union Content *now = &entry->before, *then = &entry->after;
    __builtin_memcpy(now, entry->cell, entry->size);
    int is_same = now->words[0] == then->words[0] && now->words[1] == then->words[1];
    if (!is_same && !(is_nan(now, entry->float_bits) && is_nan(then, entry->float_bits))) return entry->cell;
  }
  return 0;
}
