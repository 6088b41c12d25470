/* libwebp, with SIMD from the compiler: encodes a picture with and without loss, and decodes it. */
#include "common.h"
#include <webp/decode.h>
#include <webp/encode.h>

enum { SIDE = 512, LOSSLESS_SIDE = 160, STRIDE = SIDE * 3 };

static uint8_t picture[SIDE][STRIDE];

static void decode(uint8_t *encoded, size_t size) {
  int width, height;
  uint8_t *decoded = WebPDecodeRGB(encoded, size, &width, &height);
  REQUIRE(decoded);
  print_digest("encoded", encoded, size);
  print_digest("decoded", decoded, width * height * 3);
  WebPFree(decoded);
  WebPFree(encoded);
}

void run(void) {
  uint32_t state = 1;
  for (int y = 0; y < SIDE; y++)
    for (int x = 0; x < STRIDE; x++)
      picture[y][x] = (x * x / 9 + y * y) / (200 + x % 3 * 90) + (x / 96 ^ y / 32) * 8 + next_random(&state) % 12;
  uint8_t *encoded;
  size_t size = WebPEncodeRGB(*picture, SIDE, SIDE, STRIDE, 80, &encoded);
  decode(encoded, size);
  size = WebPEncodeLosslessRGB(*picture, LOSSLESS_SIDE, LOSSLESS_SIDE, STRIDE, &encoded);
  decode(encoded, size);
}
