// What the drivers share: repeatable inputs, and a hash of results.
#pragma once
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline uint32_t draw(void) {
  static uint64_t state = 77;
  return (uint32_t)((state = state * 6364136223846793005ull + 1442695040888963407ull) >> 33);
}

static inline void digest(const char *name, const void *data, size_t bytes) {
  uint64_t hash = bytes;
  for (size_t at = 0; at < bytes; at++) hash = (hash ^ hash >> 31 ^ ((const unsigned char *)data)[at]) * 1099511628211ull;
  printf("%s %016llx\n", name, (unsigned long long)hash);
}

// Bytes that compress: words from a small stock, with some noise.
static inline unsigned char *prose(size_t bytes) {
  unsigned char *text = (unsigned char *)malloc(bytes);
  for (size_t at = 0; at < bytes;)
    for (uint32_t word = draw() % (1 + draw() % 3000) * 2654435761u | 1; word && at < bytes; word /= 23)
      text[at++] = word < 23 ? ' ' : draw() % 500 ? 'a' + word % 23 : draw();
  return text;
}

#define REQUIRE(holds) ((holds) ? (void)0 : (fprintf(stderr, "line %d fails: %s\n", __LINE__, #holds), exit(1)))
