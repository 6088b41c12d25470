/* BLAKE3, in its portable form: hashes text. */
#include "common.h"
#include <blake3.h>

static char text[1 << 20];

void run(void) {
  if (!text[0]) fill_text(text, sizeof text);
  blake3_hasher hasher;
  uint8_t hash[BLAKE3_OUT_LEN];
  blake3_hasher_init(&hasher);
  for (int i = 0; i < 40; i++) blake3_hasher_update(&hasher, text, sizeof text);
  blake3_hasher_finalize(&hasher, hash, sizeof hash);
  print_digest("hash", hash, sizeof hash);
}
