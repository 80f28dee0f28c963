#include "report/wrap.h"

#include "base/spawn.h"
#include "report/markup.h"
#include "report/wording.h"
#include "testing/test.h"

static void join(const sd_strings *lines, sd_buffer *out) {
  SD_EACH(line, lines) sd_buffer_printf(out, "%s\n", *line);
}

SD_TEST(prose_breaks_where_it_reads_best) {
  static const struct {
    const char *name, *text, *want;
  } rows[] = {
      {"empty", "", "\n"},
      {"exactly the width", "abcde fghi", "abcde fghi\n"},
      {"at a space", "abcde fghij k", "abcde\nfghij k\n"},
      {"own line feed and indent", "cause\n  remedy", "cause\n  remedy\n"},
      {"a path after its slash", "/usr/lib/python3", "/usr/lib/\npython3\n"},
      {"wide characters", "日本語日本語", "日本語日本\n語\n"},
      {"escape and bad UTF-8", "\033[m \xff", "\\x1b[m\n\\xff\n"},
  };
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    SD_AUTO_STRINGS lines = {0};
    SD_AUTO_BUFFER got = {0};
    sd_wrap_prose(rows[i].text, 10, &lines);
    join(&lines, &got);
    sd_expect_text(sd_buffer_text(&got), rows[i].want);
  }
}

static void run_shell(const char *script, sd_buffer *output) {
  sd_error err;
  int wait_status = 0;
  sd_spawn_options options = {.argv = (const char *const[]){"sh", "-c", script, NULL}};
  sd_require_ok(
      sd_run(&options, sd_deadline_in(sd_test_seconds(60)), 1 << 20, output, &wait_status, &err),
      &err);
  sd_expect_int(wait_status, 0);
}

SD_TEST(a_broken_command_means_the_same_to_the_shell) {
  static const char command[] =
      "printf '%s|' plain 'single quoted words with a \\ that go on for more than one line' "
      "\"double \\\"quoted\\\" words that also go on for more than one line\" "
      "a\\ b\\ c\\ d\\ e\\ f\\ g\\ h\\ i\\ j\\ k\\ l\\ m\\ n\\ o 'it'\\''s' 'two\nlines' "
      "/a/path/that/is/longer/than/any/of/the/lines/that/it/must/fit";
  SD_AUTO_BUFFER whole = {0};
  SD_AUTO_BUFFER broken = {0};
  for (size_t width = 20; width < 60; width++) {
    SD_AUTO_STRINGS lines = {0};
    sd_wrap_shell(command, 4, width, &lines);
    SD_EACH(line, &lines) sd_expect(strlen(*line) + (line == lines.items ? 4 : 0) <= width);
    join(&lines, &broken);
    sd_buffer_printf(&whole, "%s\n", command);
  }
  SD_AUTO_BUFFER want = {0};
  SD_AUTO_BUFFER got = {0};
  run_shell(sd_buffer_text(&whole), &want);
  run_shell(sd_buffer_text(&broken), &got);
  sd_expect_contains(sd_buffer_text(&want), "|it's|two\nlines|");
  sd_expect_text(sd_buffer_text(&got), sd_buffer_text(&want));
}

SD_TEST(shortening_keeps_characters_whole) {
  SD_AUTO_FREE char *cut = sd_shorten("日本語日本語", 8);
  SD_AUTO_FREE char *whole = sd_shorten("a\nb", 8);
  sd_expect_text(cut, "日本...");
  sd_expect_text(whole, "a\\x0ab");
}

SD_TEST(markup_escapes_every_text) {
  SD_AUTO_BUFFER out = {0};
  sd_markup(&out, "<a b=\"%s\">%d %zu%%</a>", "\"'<&>\x01\xc3", -1, (size_t)2);
  sd_expect_text(sd_buffer_text(&out), "<a b=\"&#34;&#39;&#60;&#38;&#62;\\x01\\xc3\">-1 2%</a>");
}

SD_TEST(amounts_and_times_are_rounded_for_reading) {
  char *got[] = {sd_describe_amount(2064, "bytes"), sd_describe_amount(1, "processes"),
                 sd_describe_amount(0.25, "threads"), sd_describe_seconds(59.99),
                 sd_describe_seconds(28800)};
  static const char *const want[] = {"2.02 KiB", "1 process", "0.25 threads", "1 min 0 s",
                                     "8 h 0 min"};
  for (size_t i = 0; i < SD_COUNT(got); i++) {
    sd_expect_text(got[i], want[i]);
    free(got[i]);
  }
}
