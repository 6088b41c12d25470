/* Zstandard: compresses text at several levels, and restores it. */
#include "common.h"
#include <zstd.h>

static char text[1 << 20], packed[sizeof text], restored[sizeof text];

void run(void) {
  if (!text[0]) fill_text(text, sizeof text);
  for (int level = 1; level <= 9; level += 2) {
    size_t size = ZSTD_compress(packed, sizeof packed, text, sizeof text, level);
    REQUIRE(!ZSTD_isError(size));
    REQUIRE(ZSTD_decompress(restored, sizeof restored, packed, size) == sizeof text);
    REQUIRE(memcmp(text, restored, sizeof text) == 0);
    print_digest("packed", packed, size);
  }
}
