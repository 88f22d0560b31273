// Computes the prices of a nest's versions from the table that `src/optimize/choice.rs` writes.
//
// Numbers have ten bits after the point. Floating point would raise exceptions that the program could see.
#pragma once
#include "common.h"

enum { FRACTION = 10, SLOTS = 40, STACK = 32, MOST_PRICES = 4, CLASS_BITS = 6 };
enum { END = -1, ADD = -2, MULTIPLY = -3, DIVIDE = -4, WHOLE = -5, LEAST = -6, FIRST_RECALL = -16 };
enum { FIRST_KEEP = FIRST_RECALL - SLOTS };
static const u64 ONE = 1 << FRACTION, HUGE = (u64)1 << 62;

struct Table {
  int quantities, prices;
  int program[];
};

// Sizes fall into classes: one for each up to 7, and then two for each power of two.
HELPER u64 class_of(i64 size) {
  u64 capped = (u64)greatest(0, least(size, ((i64)1 << 30) - 1));
  u64 below = (u64)(62 - __builtin_clzll(capped | 8));
  return capped < 8 ? capped : 2 * below + 2 + (capped >> below);
}

// A size in a class, which few blocks divide.
HELPER u64 member_of(u64 class) {
  u64 below = class / 2 - 2;
  return class < 8 ? class : (((class & 1) + 2) << (below & 63)) + (class < 10 ? 0 : (3ull << (below & 63)) / 8 | 1);
}

// The classes of all quantities, the last one lowest.
HELPER u64 key_of(const struct Table *table, const i64 *quantities) {
  u64 key = 0;
  PLAIN_LOOP for (int at = 0; at < table->quantities; at++) key = key << CLASS_BITS | class_of(quantities[at]);
  return key;
}

HELPER u64 apply(int operator, u64 first, u64 second) {
  u64 low = first < second ? first : second, high = first ^ second ^ low, product;
  if (operator == LEAST) return low;
  if (operator == ADD) return low + high < HUGE ? low + high : HUGE;
  // A large number can do without its fraction.
  u64 dropped = high >> 31 ? FRACTION : 0, divisor = second < ONE ? ONE : second;
  if (operator == MULTIPLY)
    return __builtin_mul_overflow(high >> dropped, low, &product) || product > HUGE ? HUGE : product >> (FRACTION - dropped);
  if (operator < LEAST) return first - low;
  dropped = operator == WHOLE || first >> 52 ? FRACTION : 0;
  return (first << (FRACTION - dropped)) / divisor << dropped;
}

// Leaves the prices and the work at the bottom of the stack. Only the key decides them, and so the choice.
HELPER void compute_prices(const struct Table *table, u64 key, u64 stack[STACK]) {
  u64 slots[SLOTS], *top = stack - 1;
  PLAIN_LOOP for (int at = table->quantities; at-- > 0; key >>= CLASS_BITS)
    slots[at] = member_of(key % (1 << CLASS_BITS)) << FRACTION;
  PLAIN_LOOP for (const int *word = table->program; *word != END; word++) {
    if (*word >= 0) *++top = (u64)*word;
    else if (*word <= FIRST_KEEP) slots[FIRST_KEEP - *word] = *top;
    else if (*word <= FIRST_RECALL) *++top = slots[FIRST_RECALL - *word];
    else top--, *top = apply(*word, top[0], top[1]);
  }
}
