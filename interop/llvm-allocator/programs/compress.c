// Compresses the start of a file with the library that CODEC names, and expands it again.
// Prints a hash of the compressed bytes.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { Room = 16 << 20 };
static char original[Room], packed[Room], expanded[Room];

// Each codec has the bytes to take, the levels to use, and a call that returns the packed size.
#if defined(CODEC_zstd)
#include "zstd.h"
enum { Size = 1 << 20 };
static const int levels[] = {1, 3, 5, 7, 9, 12, 16};
static size_t round_trip(int level) {
  size_t size = ZSTD_compress(packed, Room, original, Size, level);
  for (int pass = 0; pass < 8; pass++)
    ZSTD_decompress(expanded, Room, packed, size);
  return size;
}
#elif defined(CODEC_zlib)
#include "zlib.h"
enum { Size = 2 << 20 };
static const int levels[] = {1, 4, 6, 9};
static size_t round_trip(int level) {
  uLongf size = Room;
  compress2((Bytef *)packed, &size, (const Bytef *)original, Size, level);
  for (int pass = 0; pass < 4; pass++) {
    uLongf room = Room;
    uncompress((Bytef *)expanded, &room, (const Bytef *)packed, size);
  }
  return size;
}
#elif defined(CODEC_bzip2)
#include "bzlib.h"
enum { Size = 2 << 20 };
static const int levels[] = {1, 9};
static size_t round_trip(int level) {
  unsigned size = Room;
  unsigned room = Room;
  BZ2_bzBuffToBuffCompress(packed, &size, original, Size, level, 0, 0);
  BZ2_bzBuffToBuffDecompress(expanded, &room, packed, size, 0, 0);
  return size;
}
#elif defined(CODEC_lz4)
#include "lz4hc.h"
enum { Size = 4 << 20 };
static const int levels[] = {0, 0, 0, 0, 2, 4, 9};
static size_t round_trip(int level) {
  int size = level ? LZ4_compress_HC(original, packed, Size, Room, level)
                   : LZ4_compress_default(original, packed, Size, Room);
  for (int pass = 0; pass < 8; pass++)
    LZ4_decompress_safe(packed, expanded, size, Room);
  return (size_t)size;
}
#elif defined(CODEC_snappy)
#include "snappy-c.h"
enum { Size = 8 << 20 };
static const int levels[8] = {0};
static size_t round_trip(int level) {
  size_t size = Room;
  (void)level;
  snappy_compress(original, Size, packed, &size);
  for (int pass = 0; pass < 2; pass++) {
    size_t room = Room;
    snappy_uncompress(packed, size, expanded, &room);
  }
  return size;
}
#endif

int main(int count, char **arguments) {
  FILE *file = count == 2 ? fopen(arguments[1], "rb") : NULL;
  if (!file)
    return EXIT_FAILURE;
  size_t length = fread(original, 1, Size, file);
  if (fclose(file) != 0 || length != Size)
    return EXIT_FAILURE;
  for (size_t at = 0; at < sizeof levels / sizeof *levels; at++) {
    expanded[0] = (char)~original[0];
    size_t size = round_trip(levels[at]);
    if (size > Room || memcmp(original, expanded, Size) != 0)
      return EXIT_FAILURE;
    uint64_t hash = 0;
    for (size_t byte = 0; byte < size; byte += 16)
      hash = (hash * 31) + (unsigned char)packed[byte];
    printf("level %d: %zu bytes, %016llx\n", levels[at], size, (unsigned long long)hash);
  }
  return EXIT_SUCCESS;
}
