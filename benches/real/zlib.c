// Compresses at each level and with each strategy, and restores the input.
#include "digest.h"
#include "zlib.h"

int main(void) {
  enum { BYTES = 3 << 20 };
  unsigned char *text = prose(BYTES), *packed = malloc(2 * BYTES), *restored = malloc(BYTES);
  for (int way = 0; way < 14; way++) {
    z_stream stream = {.next_in = text, .avail_in = BYTES, .next_out = packed, .avail_out = 2 * BYTES};
    REQUIRE(deflateInit2(&stream, way < 10 ? way : 6, Z_DEFLATED, 15, 8, way < 10 ? 0 : way - 9) == Z_OK);
    REQUIRE(deflate(&stream, Z_FINISH) == Z_STREAM_END);
    uLongf bytes = BYTES, sum = crc32(0, packed, stream.total_out);
    REQUIRE(uncompress(restored, &bytes, packed, stream.total_out) == Z_OK && !memcmp(text, restored, BYTES));
    digest("packed", packed, stream.total_out), digest("crc", &sum, sizeof sum);
    deflateEnd(&stream);
  }
}
