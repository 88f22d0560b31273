// Chooses among a nest's versions: by their prices and, where they give the same bits, by timing them in a few calls.
//
// No call ever waits for another. Each field of a record is read and written whole, and any mix of values still names a
// version, so threads can spoil a measurement and nothing else.
#pragma once
#include "prices.h"

// What is known of one class of sizes. Times are in 4096ths of a cycle for each unit of work.
struct __attribute__((aligned(64))) Record {
  // The key, then the flags below, then the leader: the version that runs unless it is another's turn.
  u64 word;
  u32 calls, round_starts, rounds, rival;
  u32 times[MOST_PRICES], tries[MOST_PRICES];
  u32 leader_expected;
};
enum { RECORDS = 64, LEADER = 3, USED = 4, SETTLED = 8, FLAG_BITS = 4, PROBES = 4, TIME_BITS = 12 };

// One call of a nest is timed at a time. Its owner alone goes on with a round; other calls run their leaders meanwhile.
struct __attribute__((aligned(64))) Nest {
  // An address in the frame of the function that has the nest, or null.
  const void *owner;
  u32 *time;
  u64 start, work;
  struct Record records[RECORDS];
};

// A round times the leader and then a rival. It waits until the leader has run for `PATIENCE` times as long as the
// rival is expected to lose, unless that is next to nothing. Later rounds are ever further apart, and mend what noise
// or a change of the data has spoilt.
// New code waits longer than the original, since what it loses makes the program slower than it was.
enum { PATIENCE = 8, PATIENCE_OF_NEW_CODE = 32, FREE_CYCLES = 100000, ROUNDS = 4 };
// The first call of a version finds cold caches, which only a long one does not feel.
enum { LEADER_CALLS = 2, RIVAL_CALLS = 3, LONG_CYCLES = 1000000 };
static const u32 NEVER = ~0u;

HELPER u32 capped(u64 time) { return time < NEVER ? (u32)time : NEVER; }

// Starts a record for a key, whose leader is the cheapest version. The original wins a tie.
HELPER u64 start_record(struct Record *record, const struct Table *table, u64 key, int is_timed) {
  u64 prices[STACK], leader = 0;
  compute_prices(table, key, prices);
  PLAIN_LOOP for (u64 at = 1; at < (u64)table->prices; at++) leader = prices[at] < prices[leader] ? at : leader;
  u64 word = key << FLAG_BITS | USED | (is_timed ? 0 : SETTLED) | leader;
  if (!record) return word;
  u64 work = (prices[table->prices] >> TIME_BITS) + 1;
  PLAIN_LOOP for (int at = 0; at < table->prices; at++)
    SET(record->times[at], at && prices[at] / 2 > prices[leader] ? NEVER : capped(prices[at] / work));
  SET(record->leader_expected, capped(prices[leader] / work));
  SET(record->word, word);
  return word;
}

// Picks the rival, and returns the number of the call from which it may run.
HELPER u64 plan_round(struct Record *record, u64 count, u64 leader, u64 work) {
  u64 rival = leader, score = ~0ull, lead = GET(record->times[leader]) + 1ull;
  PLAIN_LOOP for (u64 at = 0; at < count; at++) {
    u64 own = (u64)GET(record->times[at]) << (GET(record->tries[at]) & 15);
    if (at != leader && own < score) rival = at, score = own;
  }
  SET(record->rival, (u32)rival);
  u64 expected = GET(record->times[rival]);
  if (expected == NEVER) return NEVER;
  u64 loss = (u64)greatest((i64)(expected - lead), 0);
  if (!GET(record->tries[rival])) {
    // The prices may be off as a whole, or just the leader's.
    u64 priced = GET(record->leader_expected) + 1ull, in_ratio = lead * (expected > priced ? expected - priced : 0) / priced;
    loss = (u64)greatest(least((i64)loss, (i64)in_ratio), (i64)in_ratio / 4);
  }
  u64 rounds = GET(record->rounds) & 7, patience = rival ? PATIENCE_OF_NEW_CODE : PATIENCE;
  u64 wait = !rounds && loss * work >> TIME_BITS < FREE_CYCLES ? 0 : patience * loss / lead;
  return rounds ? (wait + 4) << (4 * rounds - 3) : wait;
}

HELPER int becomes_owner(struct Nest *nest, const void *caller) {
  const void *owner = GET(nest->owner);
  return !owner && __atomic_compare_exchange_n(&nest->owner, &owner, caller, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

// The version for the next call of a class that is not settled.
HELPER u64 next_turn(struct Record *record, u64 count, u64 word, struct Nest *nest, const void *caller, u64 work) {
  u64 leader = word & LEADER, version = leader, call = GET(record->calls);
  i64 step = (i64)(call - GET(record->round_starts));
  if (step >= 0 && !becomes_owner(nest, caller)) return leader;
  SET(record->calls, (u32)call + 1);
  if (step < 0) return leader;
  u64 due = step == LEADER_CALLS ? plan_round(record, count, leader, work) : 0;
  if (step >= LEADER_CALLS && call >= due) {
    u64 lead = GET(record->times[leader]);
    version = GET(record->rival);
    if (step >= LEADER_CALLS + (lead * work >> TIME_BITS > LONG_CYCLES ? 1 : RIVAL_CALLS)) {
      // The rival needs a clear lead, unless it is the original.
      leader = GET(record->times[version]) < (version ? lead - lead / 32 : lead + lead / 64) ? version : leader;
      SET(record->tries[version], GET(record->tries[version]) + 1);
      SET(record->tries[word & LEADER], GET(record->tries[word & LEADER]) | 1);
      u32 rounds = GET(record->rounds) + 1;
      SET(record->rounds, rounds);
      due = rounds < ROUNDS ? call + 1 : NEVER;
    }
  }
  if (due > call) {
    SET(record->round_starts, capped(due));
    SET(record->word, (word & ~(u64)LEADER) | (due >> 20 ? SETTLED : 0) | leader);
    __atomic_store_n(&nest->owner, 0, __ATOMIC_RELEASE);
    return leader;
  }
  if (step == 0 || step == LEADER_CALLS) SET(record->times[version], NEVER - 1);
  nest->time = &record->times[version], nest->work = work, nest->start = __builtin_readcyclecounter();
  return version;
}

// The version to run, or 0 for the original. Without `nest`, each call computes the prices; without `caller`, none is timed.
HELPER u64 choose(const struct Table *table, const i64 *quantities, struct Nest *nest, const void *caller, i64 work) {
  u64 key = key_of(table, quantities), word = 0, place = key * 0x9e3779b97f4a7c15ull >> 58;
  struct Record *record = 0;
  PLAIN_LOOP for (u64 probe = 0; nest && probe < PROBES; probe++) {
    record = &nest->records[(place + probe) % RECORDS];
    word = GET(record->word);
    if (!word || word >> FLAG_BITS == key) break;
  }
  // A class that has to push another out is not timed, so that trials come to an end.
  if (!word || word >> FLAG_BITS != key) word = start_record(record, table, key, caller && !word);
  if (!caller || word & SETTLED) return word & LEADER;
  return next_turn(record, (u64)table->prices, word, nest, caller, (u64)greatest(work, 1));
}

i64 __hedra_choose_by_price(const struct Table *table, const i64 *quantities, struct Nest *nest) {
  return (i64)choose(table, quantities, nest, 0, 0);
}

i64 __hedra_choose_by_trial(const struct Table *table, const i64 *quantities, struct Nest *nest, const void *caller, i64 work) {
  __builtin_assume(nest && caller);
  return (i64)choose(table, quantities, nest, caller, work);
}

// The shortest of a version's calls in a round counts.
LIGHT void __hedra_stop_timing(struct Nest *nest, const void *caller, _Bool has_owner) {
  (void)has_owner; // It is there for `LatePass`.
  if (GET(nest->owner) != caller) return;
  u32 time = capped(((__builtin_readcyclecounter() - nest->start) << TIME_BITS) / nest->work);
  if (time < GET(*nest->time)) SET(*nest->time, time);
  __atomic_store_n(&nest->owner, 0, __ATOMIC_RELEASE);
}

// -hedra-predict
void __hedra_predict(const struct Table *table, const i64 *quantities, const char *place, Print *print) {
  u64 stack[STACK] = {0};
  compute_prices(table, key_of(table, quantities), stack);
  print(2, "hedra: %s: work %llu, cycles", place, stack[table->prices] >> FRACTION);
  PLAIN_LOOP for (int at = 0; at < table->prices; at++) print(2, " %llu", stack[at] >> FRACTION);
  print(2, "\n");
}
