// -hedra-cpus: the level of x86-64 that the processor and the system support, as the psABI defines the levels.
#pragma once
#include "common.h"

#ifdef __x86_64__
struct Leaf {
  u32 a, b, c, d;
};

HELPER struct Leaf identify(u32 number) {
  struct Leaf leaf;
  __asm__("cpuid" : "=a"(leaf.a), "=b"(leaf.b), "=c"(leaf.c), "=d"(leaf.d) : "a"(number), "c"(0));
  return leaf;
}

HELPER int has_all(u32 bits, u32 wanted) { return (bits & wanted) == wanted; }

HELPER u32 find_level(void) {
  u32 basic = identify(1).c, extended = identify(0x80000001).c, saved, unused;
  // SSE3, SSSE3, CMPXCHG16B, SSE4.1, SSE4.2 and POPCNT; LAHF.
  if (!has_all(basic, 1 | 1 << 9 | 1 << 13 | 1 << 19 | 1 << 20 | 1 << 23) || !has_all(extended, 1)) return 1;
  // FMA, MOVBE, OSXSAVE, AVX and F16C; LZCNT.
  if (!has_all(basic, 1 << 12 | 1 << 22 | 7 << 27) || !has_all(extended, 1 << 5) || identify(0).a < 7) return 2;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(unused) : "c"(0));
  u32 newer = identify(7).b;
  // BMI1, AVX2 and BMI2, with the system saving the wider registers.
  if (!has_all(newer, 1 << 3 | 1 << 5 | 1 << 8) || !has_all(saved, 0x06)) return 2;
  // AVX-512 F, DQ, CD, BW and VL, likewise.
  return has_all(newer, 3 << 16 | 1 << 28 | 3u << 30) && has_all(saved, 0xe6) ? 4 : 3;
}

// `known` starts as 0, and keeps the answer.
i64 __hedra_processor_level(u32 *known) {
  u32 level = __atomic_load_n(known, __ATOMIC_RELAXED);
  if (!level) __atomic_store_n(known, level = find_level(), __ATOMIC_RELAXED);
  return level;
}
#endif
