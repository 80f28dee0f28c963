#include "leak/judge/rules.h"

#include <ctype.h>
#include <fnmatch.h>
#include <math.h>

#include "base/file.h"
#include "base/text.h"

enum { SUPPRESSIONS_SIZE_MAX = 1 << 20 };

static const char *const short_names[] = {"heap",    "mapping", "fd",    "thread",
                                          "process", "file",    "device"};

const char *sd_growth_kind_name(sd_growth_kind kind) {
  static const char *const names[] = {"heap-growth",   "mapping-growth", "fd-growth",
                                      "thread-growth", "process-growth", "file-growth",
                                      "device-growth"};
  return names[kind];
}

void sd_leak_rules_free(sd_leak_rules *rules) { sd_strings_free(&rules->suppressed); }

void sd_leak_rules_add(sd_leak_rules *rules, const sd_leak_rules *more) {
  for (sd_growth_kind kind = 0; kind < SD_GROWTH_KINDS; kind++)
    if (more->allowed[kind] > 0) rules->allowed[kind] = more->allowed[kind];
  sd_strings_add_all(&rules->suppressed, sd_strings_argv(&more->suppressed));
  rules->has_min_growth |= more->has_min_growth;
  if (more->has_min_growth) rules->min_growth = more->min_growth;
}

// "0.5", "4k" or "2MiB". Not a number if it is none of those.
static double parse_amount(const char *text) {
  static const char prefixes[] = "kmg";
  char *unit;
  double amount = strtod(text, &unit);
  if (unit == text || amount < 0) return NAN;
  const char *prefix = *unit ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;
  if (prefix) amount = ldexp(amount, 10 * (int)(prefix - prefixes + 1));
  if (prefix) unit += unit[1] == 'i' ? 2 : 1;
  return !*unit || strcasecmp(unit, "b") == 0 ? amount : NAN;
}

sd_status sd_leak_rules_allow(sd_leak_rules *rules, const char *text, sd_error *err) {
  const char *equals = strchr(text, '=');
  double amount = equals ? parse_amount(equals + 1) : NAN;
  if (!equals || isnan(amount))
    return sd_fail(err, SD_INVALID,
                   "'%s' is not an allowance\n  Write KIND=AMOUNT, as in heap=4k or fd=0.5", text);
  SD_AUTO_FREE char *name = sd_format("%.*s", (int)(equals - text), text);
  sd_nearest nearest = {.typed = name};
  for (sd_growth_kind kind = 0; kind < SD_GROWTH_KINDS; kind++) {
    sd_nearest_offer(&nearest, short_names[kind]);
    if (strcmp(name, short_names[kind]) != 0 && strcmp(name, sd_growth_kind_name(kind)) != 0)
      continue;
    rules->allowed[kind] = amount;
    return SD_OK;
  }
  return sd_fail(err, SD_INVALID,
                 "there is no kind '%s'\n  The nearest is %s; the kinds are heap, mapping, fd, "
                 "thread, process, file and device",
                 name, nearest.best ? nearest.best : short_names[0]);
}

sd_status sd_leak_rules_set_min_growth(sd_leak_rules *rules, const char *text, sd_error *err) {
  rules->min_growth = parse_amount(text);
  rules->has_min_growth = isfinite(rules->min_growth);
  if (rules->has_min_growth) return SD_OK;
  return sd_fail(
      err, SD_INVALID,
      "'%s' is not a size for --min-growth\n  Write bytes for each trial, as in 0, 512 or 8k",
      text);
}

sd_status sd_leak_rules_load(sd_leak_rules *rules, const char *path, sd_error *err) {
  SD_AUTO_BUFFER text = {0};
  if (sd_read_file(path, SUPPRESSIONS_SIZE_MAX, &text, err) != SD_OK)
    return err->status = SD_INVALID;
  char *rest = (char *)text.data;
  for (char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n")) {
    line += strspn(line, " \t");
    size_t size = strlen(line);
    while (size && isspace((unsigned char)line[size - 1])) size--;
    if (*line == '{')
      return sd_fail(err, SD_INVALID,
                     "%s is in Valgrind's format\n  Write one function or library on each line",
                     path);
    if (size && *line != '#') sd_strings_add(&rules->suppressed, "%.*s", (int)size, line);
  }
  return SD_OK;
}

// A function may be named without its parameters or its compiler's suffix, and a library without
// its folder or what follows its name.
static bool matches_name(const char *pattern, const char *name, const char *endings) {
  if (fnmatch(pattern, name, 0) == 0 || strcmp(pattern, name) == 0) return true;
  for (const char *end = strpbrk(name, endings); end; end = strpbrk(end + 1, endings)) {
    SD_AUTO_FREE char *start = sd_format("%.*s", (int)(end - name), name);
    if (fnmatch(pattern, start, 0) == 0) return true;
  }
  return false;
}

static bool matches_frame(const char *pattern, const sd_frame *frame) {
  if (frame->function && matches_name(pattern, frame->function, "(.<")) return true;
  return frame->module && (fnmatch(pattern, frame->module, 0) == 0 ||
                           matches_name(pattern, sd_base_name(frame->module), "."));
}

const char *sd_leak_rules_match(const sd_leak_rules *rules, const sd_stack *stack) {
  SD_EACH(pattern, &rules->suppressed) {
    SD_EACH(frame, &stack->frames) {
      if (matches_frame(*pattern, frame)) return *pattern;
    }
  }
  return NULL;
}
