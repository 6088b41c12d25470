/* PCRE2, without its JIT: finds all matches of some patterns in text. */
#include "common.h"
#include <pcre2.h>

static char text[300000];

static const char *const patterns[] = {
    "\\b(\\w+) \\1\\b",
    "[aeiou]{3,}\\w*[st]\\b",
    "(?m)^\\w+ \\d+ .*?e$",
    "(?i)(?:THE|ION|TA+N)[a-m]+(?= )",
    "\\d+(?: [a-z]+){2,4} \\d+",
};

void run(void) {
  if (!text[0]) fill_text(text, sizeof text);
  for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
    int status;
    PCRE2_SIZE at, found[2] = {0, 0};
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)patterns[i], PCRE2_ZERO_TERMINATED, 0, &status, &at, NULL);
    REQUIRE(code);
    pcre2_match_data *match = pcre2_match_data_create_from_pattern(code, NULL);
    for (at = 0; (status = pcre2_match(code, (PCRE2_SPTR)text, sizeof text, at, 0, match, NULL)) > 0;) {
      at = pcre2_get_ovector_pointer(match)[1];
      found[0] += 1;
      found[1] += at;
    }
    REQUIRE(status == PCRE2_ERROR_NOMATCH);
    print_digest("matches", found, sizeof found);
    pcre2_match_data_free(match);
    pcre2_code_free(code);
  }
}
