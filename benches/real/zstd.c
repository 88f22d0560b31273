// Compresses at many levels and with a trained dictionary, and restores the input.
#include "digest.h"
#include "zdict.h"
#include "zstd.h"

int main(void) {
  enum { BYTES = 1 << 20, SAMPLES = 400 };
  unsigned char *text = prose(BYTES), *packed = malloc(2 * BYTES), *restored = malloc(BYTES), dictionary[8000];
  size_t sizes[SAMPLES];
  for (int sample = 0; sample < SAMPLES; sample++) sizes[sample] = 500 + draw() % 500;
  size_t trained = ZDICT_trainFromBuffer(dictionary, sizeof dictionary, text, sizes, SAMPLES);
  REQUIRE(!ZDICT_isError(trained));
  ZSTD_CCtx *packer = ZSTD_createCCtx();
  ZSTD_DCtx *unpacker = ZSTD_createDCtx();
  for (int level = -2; level <= 19; level++) {
    size_t used = level % 2 ? trained : 0;
    size_t bytes = ZSTD_compress_usingDict(packer, packed, 2 * BYTES, text, BYTES, dictionary, used, level);
    REQUIRE(ZSTD_decompress_usingDict(unpacker, restored, BYTES, packed, bytes, dictionary, used) == BYTES);
    REQUIRE(!memcmp(text, restored, BYTES));
    digest("packed", packed, bytes);
  }
}
