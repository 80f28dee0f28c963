#include "base/sequence.h"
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
              {"nothing matters", "abcdefgh", ""},
              {"empty", "", ""}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    void *wanted = (void *)rows[i].wanted;
    const sd_shrinker as_bytes = {1, 4, has_operations, wanted, SD_NO_DEADLINE},
                      as_steps = {2, 1, has_operations, wanted, SD_NO_DEADLINE};
    for (int pass = 0; pass < 2; pass++) {
      SD_AUTO_BUFFER input = {0};
      sd_buffer_printf(&input, "%s", rows[i].input);
      sd_shrink(pass ? &as_steps : &as_bytes, &input);
      sd_expect_text(sd_buffer_text(&input), rows[i].wanted);
    }
  }
}

SD_TEST(the_deadline_stops_it) {
  SD_AUTO_BUFFER input = {0};
  sd_buffer_printf(&input, "abcdefg");
  sd_shrink(&(sd_shrinker){1, 4, has_operations, (void *)"", sd_deadline_in(0)}, &input);
  sd_expect_int(input.size, 7);
}

SD_TEST(bytes_pick_operations_by_weight) {
  static const unsigned uneven[] = {2, 0, 1}, none[] = {0, 0, 0};
  static const struct {
    const char *name;
    sd_generator generator;
    const char *want;
  } rows[] = {{"alike, until the bytes run out", {3, NULL, 9}, "0121"},
              {"until the steps run out", {3, NULL, 2}, "01"},
              {"weighted", {3, uneven, 9}, "0020"},
              {"no weight", {3, none, 9}, ""}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    sd_generator generator = rows[i].generator;
    sd_choices from = {(const uint8_t[]){0, 1, 2, 4}, 4};
    SD_AUTO_BUFFER picked = {0};
    for (size_t operation; sd_generate(&generator, &from, &operation);)
      sd_buffer_printf(&picked, "%zu", operation);
    sd_expect_text(sd_buffer_text(&picked), rows[i].want);
  }
}

SD_TEST(a_large_choice_reads_four_bytes) {
  sd_choices from = {(const uint8_t[]){1, 2, 0, 0, 7}, 5};
  sd_expect_int(sd_choose(&from, 1000), 513);
  sd_expect_int(sd_choose(&from, 1000), 7);
  sd_expect_int(sd_choose(&from, 1000), 0);
}
