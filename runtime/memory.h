// Buffers from the heap, with errno left as it was.
#pragma once
#include "common.h"

typedef void *Allocate(__SIZE_TYPE__ bytes);
typedef void Release(void *memory);
// LLVM holds that malloc and free leave errno alone, and would drop a plain store of the old value.
typedef volatile int *FindErrno(void);

// Returns null if there is no memory, or no way to give it back.
void *__hedra_allocate(i64 bytes, Allocate *allocate, Release *release, FindErrno *find_errno) {
  if (!allocate || !release || (u64)bytes > __SIZE_MAX__) return 0;
  volatile int *error = find_errno ? find_errno() : 0;
  int saved = error ? *error : 0;
  void *memory = allocate((__SIZE_TYPE__)bytes);
  if (error) *error = saved;
  return memory;
}

void __hedra_release(void *memory, Release *release, FindErrno *find_errno) {
  volatile int *error = find_errno ? find_errno() : 0;
  int saved = error ? *error : 0;
  release(memory);
  if (error) *error = saved;
}
