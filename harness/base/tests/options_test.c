#include "base/options.h"

#include <math.h>

#include "base/deadline.h"
#include "testing/test.h"

static const sd_option options[] = {
    {"stall", SD_OPTION_DURATION, "S", .fallback = "10"},
    {"timeout", SD_OPTION_DURATION, "S"},
    {"repeat", SD_OPTION_INTEGER, "N", .min = 1, .max = 9},
    {"keep", SD_OPTION_FLAG},
    {"only", SD_OPTION_TEXT, "NAME", .repeatable = true},
    {"mark", SD_OPTION_REGEX, "REGEX"},
    {"engine", SD_OPTION_CHOICE, "NAME", .choices = (const char *[]){"libfuzzer", "afl", NULL}},
    {0},
};
static const sd_command command = {
    .name = "try", .options = options, .operands_max = 1, .takes_command = true};

static sd_status parse(const char *const *words, sd_arguments *out, sd_error *err) {
  int count = 0;
  while (words[count]) count++;
  return sd_arguments_parse(&command, NULL, count, (char **)words, out, err);
}

SD_TEST(reads_options_operands_and_the_command) {
  const char *words[] = {"try", "--repeat=3", "first", "--only", "a",      "--only",
                         "--b", "--keep",     "--",    "ls",     "--keep", NULL};
  SD_AUTO_ARGUMENTS arguments = {0};
  sd_error err;
  sd_require_ok(parse(words, &arguments, &err), &err);
  sd_expect_int(sd_option_integer(&arguments, "repeat"), 3);
  sd_expect(sd_option_given(&arguments, "keep") && !sd_option_given(&arguments, "stall"));
  sd_expect(sd_option_seconds(&arguments, "stall") == 10);
  sd_expect(isinf(sd_option_seconds(&arguments, "timeout")));
  sd_expect_text(sd_option_nth(&arguments, "only", 1), "--b");
  sd_expect_text(sd_option_nth(&arguments, "only", 2), NULL);
  sd_expect_text(arguments.operands[0], "first");
  sd_expect_text(arguments.command[1], "--keep");
}

SD_TEST(names_the_mistake_and_the_remedy) {
  static const struct {
    const char *words[4];
    const char *message;
  } rows[] = {
      {{"try", "--stlal", "1"}, "Did you mean --stall?"},
      {{"try", "--time", "1"}, "Did you mean --timeout?"},
      {{"try", "-keep"}, "Did you mean --keep?"},
      {{"try", "--stall"}, "--stall needs a value"},
      {{"try", "--only", "--"}, "--only needs a value"},
      {{"try", "--stall", "0"}, "more than 0"},
      {{"try", "--keep=yes"}, "takes no value"},
      {{"try", "--repeat", "10"}, "from 1 to 9"},
      {{"try", "--repeat", "2x"}, "not a whole number"},
      {{"try", "--mark", "("}, "not a regular expression"},
      {{"try", "--engine", "alf"}, "Did you mean afl?"},
      {{"try", "one", "two"}, "Put -- before the command"},
  };
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].message);
    SD_AUTO_ARGUMENTS arguments = {0};
    sd_error err;
    if (sd_expect_status(parse(rows[i].words, &arguments, &err), SD_INVALID))
      sd_expect_contains(err.message, rows[i].message);
  }
}

SD_TEST(reads_durations) {
  static const struct {
    const char *text;
    double seconds; // negative if it is refused
  } rows[] = {{"2.5", 2.5}, {"500ms", 0.5}, {"90s", 90},  {"10m", 600}, {"8h", 28800}, {"", -1},
              {"-1", -1},   {"nan", -1},    {"0x10", -1}, {"1e3", -1},  {"1,5", -1},   {"3 s", -1}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].text);
    double seconds = -1;
    sd_error err;
    sd_expect_status(sd_parse_duration(rows[i].text, &seconds, &err),
                     rows[i].seconds < 0 ? SD_INVALID : SD_OK);
    sd_expect(seconds == rows[i].seconds);
  }
}
