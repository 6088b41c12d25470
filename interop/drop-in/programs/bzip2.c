/* bzip2: compresses text and restores it. */
#include "common.h"
#include <bzlib.h>

static char text[700000], packed[sizeof text], restored[sizeof text];

void bz_internal_error(int code) { REQUIRE(code == 0); }

void run(void) {
  if (!text[0]) fill_text(text, sizeof text);
  unsigned size = sizeof packed, restored_size = sizeof restored;
  REQUIRE(BZ2_bzBuffToBuffCompress(packed, &size, text, sizeof text, 3, 0, 0) == BZ_OK);
  REQUIRE(BZ2_bzBuffToBuffDecompress(restored, &restored_size, packed, size, 0, 0) == BZ_OK);
  REQUIRE(memcmp(text, restored, sizeof text) == 0);
  print_digest("packed", packed, size);
}
