#include "fuzz/triage/minimise.h"
#include "testing/test.h"

// Operations are two bytes each, and it fails when the two that `context` gives come in order.
static bool has_operations(void *context, sd_bytes candidate) {
  const char *wanted = context;
  for (size_t i = 0; *wanted && i + 2 <= candidate.size; i += 2)
    if (memcmp(candidate.data + i, wanted, 2) == 0) wanted += 2;
  return !*wanted;
}

SD_TEST(only_what_matters_is_left) {
  static const struct {
    const char *name, *input, *wanted;
  } rows[] = {{"apart", "..a1......................b2........", "a1b2"},
              {"already minimal", "a1b2", "a1b2"},
              {"nothing matters", "abcdefg", ""},
              {"empty", "", ""}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    SD_AUTO_BUFFER input = {0};
    sd_buffer_printf(&input, "%s", rows[i].input);
    sd_minimise(&input, has_operations, (void *)rows[i].wanted, SD_NO_DEADLINE);
    sd_expect_text(sd_buffer_text(&input), rows[i].wanted);
  }
}

SD_TEST(the_deadline_stops_it) {
  SD_AUTO_BUFFER input = {0};
  sd_buffer_printf(&input, "abcdefg");
  sd_minimise(&input, has_operations, (void *)"", sd_deadline_in(0));
  sd_expect_int(input.size, 7);
}
