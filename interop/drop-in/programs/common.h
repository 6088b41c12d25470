/* What the workloads share. Each defines `run`, which does the same work at every call and prints a
   digest of its results. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((export_name("run"))) void run(void);

#define REQUIRE(condition)                                                                         \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      printf("%s:%d: %s\n", __FILE__, __LINE__, #condition);                                       \
      fflush(stdout);                                                                              \
      abort();                                                                                     \
    }                                                                                              \
  } while (0)

static inline uint32_t next_random(uint32_t *state) {
  *state = *state * 1664525 + 1013904223;
  return *state >> 8;
}

/* Prints the length and the FNV-1a hash of some bytes. */
static inline void print_digest(const char *name, const void *bytes, size_t size) {
  uint32_t hash = 2166136261;
  for (size_t i = 0; i < size; i++) hash = (hash ^ ((const uint8_t *)bytes)[i]) * 16777619;
  printf("%s %zu %08x\n", name, size, hash);
  fflush(stdout);
}

/* Lines of made-up words and numbers, a few of them common and many rare, as in prose. */
static inline void fill_text(char *text, size_t size) {
  uint32_t state = 1;
  for (size_t at = 0; at < size;) {
    uint32_t range = 2u << next_random(&state) % 14;
    uint32_t word = next_random(&state) % range;
    const char *letters = word % 16 == 15 ? "0123456789012345" : "etaoinshrdlucmfw";
    for (uint32_t left = 2 + word % 8; left > 0 && at < size; left--)
      text[at++] = letters[next_random(&word) >> 20];
    if (at < size) text[at++] = next_random(&state) % 12 ? ' ' : '\n';
  }
}
