#pragma once

typedef __INT64_TYPE__ i64;
typedef __UINT64_TYPE__ u64;
typedef __UINT32_TYPE__ u32;
typedef int Print(int descriptor, const char *format, ...);

#define HELPER static inline __attribute__((always_inline))
// As machine code, it is called by `preserve_most` from the program's own functions.
#ifdef MACHINE_CODE
#define LIGHT __attribute__((preserve_most))
#else
#define LIGHT
#endif
// These loops run once for a whole nest, and are not worth more code.
#define PLAIN_LOOP _Pragma("clang loop unroll(disable) vectorize(disable) interleave(disable)")
#define GET(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define SET(field, value) __atomic_store_n(&(field), (value), __ATOMIC_RELAXED)

HELPER i64 least(i64 first, i64 second) { return first < second ? first : second; }
HELPER i64 greatest(i64 first, i64 second) { return first > second ? first : second; }
