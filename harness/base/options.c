#include "base/options.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <regex.h>

#include "base/deadline.h"
#include "base/text.h"

static sd_status check_integer(const sd_option *option, const char *value, sd_error *err) {
  char *end = NULL;
  errno = 0;
  int64_t number = strtoll(value, &end, 10);
  int64_t max = option->max ? option->max : INT64_MAX;
  if (end != value && !*end && errno == 0 && number >= option->min && number <= max) return SD_OK;
  return sd_fail(err, SD_INVALID, "'%.80s' is not a whole number from %" PRId64 " to %" PRId64,
                 value, option->min, max);
}

static sd_status check_duration(const sd_option *option, const char *value, sd_error *err) {
  double seconds = 0;
  SD_TRY(sd_parse_duration(value, &seconds, err));
  if (seconds > 0 || option->zero_allowed) return SD_OK;
  return sd_fail(err, SD_INVALID, "the duration must be more than 0");
}

static sd_status check_choice(const sd_option *option, const char *value, sd_error *err) {
  sd_nearest nearest = {.typed = value};
  SD_AUTO_BUFFER all = {0};
  for (const char *const *choice = option->choices; *choice; choice++) {
    if (strcmp(*choice, value) == 0) return SD_OK;
    sd_nearest_offer(&nearest, *choice);
    sd_buffer_printf(&all, "%s%s", all.size ? ", " : "", *choice);
  }
  return sd_fail(err, SD_INVALID, "unknown value '%.80s'\n  Did you mean %s? The choices are: %s",
                 value, nearest.best, sd_buffer_text(&all));
}

static sd_status check_regex(const char *value, sd_error *err) {
  regex_t regex;
  int code = regcomp(&regex, value, REG_EXTENDED | REG_NOSUB);
  if (code == 0) {
    regfree(&regex);
    return SD_OK;
  }
  char cause[128];
  regerror(code, &regex, cause, sizeof cause);
  return sd_fail(err, SD_INVALID,
                 "'%.200s' is not a regular expression: %s\n  Write it as for grep -E", value,
                 cause);
}

sd_status sd_option_check(const sd_option *option, const char *value, sd_error *err) {
  switch (option->type) {
  case SD_OPTION_INTEGER: return check_integer(option, value, err);
  case SD_OPTION_DURATION: return check_duration(option, value, err);
  case SD_OPTION_CHOICE: return check_choice(option, value, err);
  case SD_OPTION_REGEX: return check_regex(value, err);
  case SD_OPTION_PATH: return *value ? SD_OK : sd_fail(err, SD_INVALID, "the path is empty");
  default: return SD_OK;
  }
}

// Offers every name to `nearest` on the way.
static const sd_option *find_option(const sd_arguments *arguments, const char *name,
                                    sd_nearest *nearest) {
  const sd_option *tables[] = {arguments->spec->options, arguments->common};
  for (size_t i = 0; i < SD_COUNT(tables); i++) {
    for (const sd_option *option = tables[i]; option && option->name; option++) {
      if (strcmp(option->name, name) == 0) return option;
      if (nearest) sd_nearest_offer(nearest, option->name);
    }
  }
  return NULL;
}

// Takes the option at **word, and moves past its value. getopt and argp are no use here: they
// accept abbreviations, which stop working when an option is added.
static sd_status take_option(sd_arguments *out, char ***word, sd_error *err) {
  const char *typed = **word;
  size_t dashes = strspn(typed, "-");
  const char *equals = strchr(typed, '=');
  char name[64];
  snprintf(name, sizeof name, "%.*s", (int)strcspn(typed + dashes, "="), typed + dashes);
  sd_nearest nearest = {.typed = name};
  const sd_option *option = find_option(out, name, &nearest);
  if (!option || dashes != 2) {
    sd_nearest_offer(&nearest, "help");
    return sd_fail(err, SD_INVALID, "unknown option '%.80s'\n  Did you mean --%s?", typed,
                   option ? option->name : nearest.best);
  }
  const char *value = "";
  if (option->type != SD_OPTION_FLAG) {
    value = equals ? equals + 1 : *++*word;
    if (!value || (!equals && strcmp(value, "--") == 0))
      return sd_fail(err, SD_INVALID, "--%s needs a value\n  Write --%s %s", name, name,
                     option->value_name);
    if (sd_option_check(option, value, err) != SD_OK) return sd_wrap(err, "--%s", name);
  } else if (equals) {
    return sd_fail(err, SD_INVALID, "--%s takes no value", name);
  }
  out->given[out->given_count++] = (sd_given_option){option, value};
  return SD_OK;
}

static sd_status take_operand(sd_arguments *out, const char *word, sd_error *err) {
  if (out->operand_count == out->spec->operands_max)
    return sd_fail(err, SD_INVALID, "unexpected argument '%.80s'\n  %s", word,
                   out->spec->takes_command ? "Put -- before the command to run" : "See --help");
  out->operands[out->operand_count++] = word;
  return SD_OK;
}

sd_status sd_arguments_parse(const sd_command *spec, const sd_option *common, int argc, char **argv,
                             sd_arguments *out, sd_error *err) {
  *out = (sd_arguments){.spec = spec, .common = common};
  out->given = calloc((size_t)argc + 1, sizeof *out->given);
  out->operands = calloc((size_t)argc + 1, sizeof *out->operands);
  if (!out->given || !out->operands) return sd_fail(err, SD_NO_MEMORY, "out of memory");
  bool only_operands = false;
  for (char **word = argv + 1; word < argv + argc; word++) {
    if (only_operands || (*word)[0] != '-' || !(*word)[1]) {
      SD_TRY(take_operand(out, *word, err));
    } else if (strcmp(*word, "--help") == 0 || strcmp(*word, "-h") == 0) {
      out->help = true;
      break;
    } else if (strcmp(*word, "--") != 0) {
      SD_TRY(take_option(out, &word, err));
    } else if (spec->takes_command) {
      if (word[1]) out->command = (const char *const *)word + 1;
      break;
    } else {
      only_operands = true;
    }
  }
  return SD_OK;
}

void sd_arguments_free(sd_arguments *arguments) {
  free(arguments->given);
  free(arguments->operands);
  *arguments = (sd_arguments){0};
}

static const sd_option *known_option(const sd_arguments *arguments, const char *name) {
  const sd_option *option = find_option(arguments, name, NULL);
  if (option) return option;
  fprintf(stderr, "bug: %s has no option --%s\n", arguments->spec->name, name);
  abort();
}

const char *sd_option_nth(const sd_arguments *arguments, const char *name, size_t index) {
  const sd_option *option = known_option(arguments, name);
  for (size_t i = 0; i < arguments->given_count; i++)
    if (arguments->given[i].option == option && index-- == 0) return arguments->given[i].value;
  return NULL;
}

bool sd_option_given(const sd_arguments *arguments, const char *name) {
  return sd_option_nth(arguments, name, 0) != NULL;
}

const char *sd_option_text(const sd_arguments *arguments, const char *name) {
  const sd_option *option = known_option(arguments, name);
  for (size_t i = arguments->given_count; i-- > 0;)
    if (arguments->given[i].option == option) return arguments->given[i].value;
  return option->fallback;
}

int64_t sd_option_integer(const sd_arguments *arguments, const char *name) {
  const char *text = sd_option_text(arguments, name);
  return text ? strtoll(text, NULL, 10) : 0;
}

double sd_option_seconds(const sd_arguments *arguments, const char *name) {
  const char *text = sd_option_text(arguments, name);
  double seconds = 0;
  sd_error err;
  return text && sd_parse_duration(text, &seconds, &err) == SD_OK ? seconds : (double)INFINITY;
}
