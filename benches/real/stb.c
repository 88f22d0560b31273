// Encodes, decodes, resizes and block-compresses a picture.
#include "digest.h"
#include <stb/stb_dxt.h>
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stb/stb_image_write.h>
#include <stb/stb_perlin.h>

enum { WIDTH = 901, HEIGHT = 703, ROOM = 4 * 4 * WIDTH * HEIGHT };
static unsigned char pixels[ROOM], file[ROOM], scaled[ROOM];
static float light[ROOM];
static int filled;

static void append(void *unused, void *data, int bytes) { memcpy(file + filled, data, bytes), filled += bytes; }

static void decode(int channels) {
  int width, height, stored;
  unsigned char *decoded = stbi_load_from_memory(file, filled, &width, &height, &stored, channels);
  REQUIRE(decoded && width == WIDTH && height == HEIGHT);
  digest("file", file, filled), digest("decoded", decoded, WIDTH * HEIGHT * channels);
  free(decoded), filled = 0;
}

int main(void) {
  for (int at = 0; at < 4 * WIDTH * HEIGHT; at++) {
    light[at] = 0.5f + stb_perlin_noise3(at / 4 % WIDTH / 40.f, at / 4 / WIDTH / 40.f, at % 4 * 0.3f, 0, 0, 0) / 2;
    pixels[at] = 250 * light[at] + draw() % 4;
  }
  for (int channels = 1; channels <= 4; channels++) {
    stbi_write_png_to_func(append, 0, WIDTH, HEIGHT, channels, pixels, 0), decode(5 - channels);
    stbi_write_jpg_to_func(append, 0, WIDTH, HEIGHT, channels, pixels, 55 + 10 * channels), decode(channels);
    stbi_write_bmp_to_func(append, 0, WIDTH, HEIGHT, channels, pixels), decode(3);
    stbi_write_tga_to_func(append, 0, WIDTH, HEIGHT, channels, pixels), decode(4);
    stbi_write_hdr_to_func(append, 0, WIDTH, HEIGHT, channels, light), decode(3);
    int width = 333 * channels, height = 1300 / channels;
    REQUIRE(stbir_resize_uint8(pixels, WIDTH, HEIGHT, 0, scaled, width, height, 0, channels));
    digest("resized", scaled, width * height * channels);
  }
  for (int block = 0; block < 20000; block++) stb_compress_dxt_block(scaled + 16 * block, pixels + 64 * block, 1, STB_DXT_HIGHQUAL);
  digest("blocks", scaled, 16 * 20000);
}
