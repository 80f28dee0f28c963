#include "base/text.h"

#include "testing/test.h"

SD_TEST(escapes_what_could_drive_a_terminal) {
  static const struct {
    const char *name, *text, *printed;
  } rows[] = {
      {"letters of any script", "gr\xc3\xb6\xc3\x9f\xf0\x9f\x98\x80",
       "gr\xc3\xb6\xc3\x9f\xf0\x9f\x98\x80"},
      {"escape sequence", "\x1b[2J\n", "\\x1b[2J\\x0a"},
      {"eight-bit control", "\xc2\x9b", "\\xc2\\x9b"},
      {"overlong", "\xc0\xaf", "\\xc0\\xaf"},
      {"surrogate", "\xed\xa0\x80", "\\xed\\xa0\\x80"},
      {"cut short", "x\xe2\x82", "x\\xe2\\x82"},
  };
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    SD_AUTO_BUFFER out = {0};
    sd_append_printable(&out, sd_bytes_of(rows[i].text), false);
    sd_expect_text(sd_buffer_text(&out), rows[i].printed);
  }
}

SD_TEST(quotes_a_command_for_the_shell) {
  SD_AUTO_BUFFER out = {0};
  sd_append_command(&out, (const char *[]){"a/b", "", "it's $HOME", NULL});
  sd_expect_text(sd_buffer_text(&out), "a/b '' 'it'\\''s $HOME'");
}

SD_TEST(an_error_gains_context_and_keeps_its_status) {
  sd_error err;
  sd_error_set(&err, SD_LIMIT, "inner");
  sd_expect_status(sd_wrap(&err, "outer %d", 1), SD_LIMIT);
  sd_expect_text(err.message, "outer 1: inner");
}

SD_TEST(a_buffer_that_failed_stays_failed) {
  SD_AUTO_BUFFER buffer = {0};
  sd_buffer_printf(&buffer, "%s", "abcdef");
  sd_buffer_consume(&buffer, 2);
  sd_expect(!sd_buffer_reserve(&buffer, SIZE_MAX - 2));
  sd_buffer_printf(&buffer, "lost");
  sd_error err;
  sd_expect_status(sd_buffer_check(&buffer, &err), SD_NO_MEMORY);
  sd_expect_text(sd_buffer_text(&buffer), "cdef");
}
