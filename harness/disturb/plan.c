#include "disturb/plan.h"

#include <inttypes.h>

#include "base/deadline.h"
#include "base/text.h"

static const char heading[] = "shakedown-plan ", byte_order_mark[] = "\xef\xbb\xbf";

const char *const sd_class_names[SD_CLASS_COUNT] = {
    [SD_CLASS_SCHEDULE] = "schedule", [SD_CLASS_IO] = "io",     [SD_CLASS_KILL] = "kill",
    [SD_CLASS_CUT] = "cut",           [SD_CLASS_FAIL] = "fail", [SD_CLASS_FREEZE] = "freeze"};

const sd_step_action_info sd_step_actions[SD_ACTION_COUNT] = {
    [SD_KILL_BEFORE] = {"kill-before", SD_CLASS_KILL},
    [SD_KILL_INSIDE] = {"kill-inside", SD_CLASS_KILL},
    [SD_KILL_AFTER] = {"kill-after", SD_CLASS_KILL},
    [SD_FREEZE_BEFORE] = {"freeze-before", SD_CLASS_FREEZE},
    [SD_FREEZE_INSIDE] = {"freeze-inside", SD_CLASS_FREEZE},
    [SD_FREEZE_AFTER] = {"freeze-after", SD_CLASS_FREEZE},
    [SD_CUT_BEFORE] = {"cut-before", SD_CLASS_CUT},
    [SD_CUT_INSIDE] = {"cut-inside", SD_CLASS_CUT},
    [SD_FAIL] = {"fail", SD_CLASS_FAIL},
    [SD_SHORTEN] = {"shorten", SD_CLASS_IO},
    [SD_INTERRUPT] = {"interrupt", SD_CLASS_IO}};

void sd_plan_file_free(sd_plan_file *file) {
  sd_strings_free(&file->command);
  free(file->directory);
  *file = (sd_plan_file){0};
}

char *sd_step_text(const sd_plan_step *step) {
  char *text = sd_format("%s %s in %s at %016" PRIx64, sd_step_actions[step->action].name,
                         step->point.call, step->point.process, step->point.stack);
  if (step->occurrence == SD_EVERY_OCCURRENCE) sd_set_text(&text, "%s call every", text);
  else sd_set_text(&text, "%s call %" PRIu32, text, step->occurrence);
  return text;
}

static bool read_number(const char *text, uint64_t max, uint64_t *out) {
  enum { DIGITS_MAX = 19 };
  *out = strtoull(text, NULL, 10);
  return *text && !text[strspn(text, "0123456789")] && strlen(text) <= DIGITS_MAX && *out <= max;
}

bool sd_step_parse(const char *text, sd_plan_step *out) {
  char action[16], stack[17], occurrence[12];
  int end = 0;
  *out = (sd_plan_step){0};
  if (sscanf(text, "%15s %15[a-z_] in %47[main0-9.*] at %16[0-9a-f] call %11s %n", action,
             out->point.call, out->point.process, stack, occurrence, &end) != 5 ||
      text[end])
    return false;
  while (out->action < SD_ACTION_COUNT && strcmp(sd_step_actions[out->action].name, action) != 0)
    out->action++;
  out->point.stack = strtoull(stack, NULL, 16);
  uint64_t number = SD_EVERY_OCCURRENCE;
  if (strcmp(occurrence, "every") != 0 &&
      (!read_number(occurrence, UINT32_MAX, &number) || !number))
    return false;
  out->occurrence = (uint32_t)number;
  return out->action < SD_ACTION_COUNT;
}

static sd_bytes after(sd_bytes text, const char *start) {
  size_t size = strlen(start);
  if (text.size < size || memcmp(text.data, start, size) != 0) return text;
  return (sd_bytes){text.data + size, text.size - size};
}

bool sd_is_plan(sd_bytes text) {
  text = after(text, byte_order_mark);
  return after(text, heading).size != text.size;
}

// Words are in double quotes, with \xNN for any byte that is not plain, so that all come back.
static void write_words(const char *key, const char *const *words, sd_buffer *out) {
  sd_buffer_printf(out, "%s", key);
  for (; *words; words++) {
    sd_buffer_printf(out, " \"");
    for (const char *at = *words; *at; at++) {
      if (*at >= ' ' && *at <= '~' && !strchr("\"\\", *at)) sd_buffer_append(out, at, 1);
      else sd_buffer_printf(out, "\\x%02x", (uint8_t)*at);
    }
    sd_buffer_printf(out, "\"");
  }
  sd_buffer_printf(out, "\n");
}

static bool read_words(const char *at, sd_strings *out) {
  for (; *at == '"'; at += 1 + strspn(at + 1, " \t")) {
    SD_AUTO_BUFFER word = {0};
    for (at++; *at != '"'; at++) {
      uint8_t byte = (uint8_t)*at;
      if (byte == '\\') {
        if (at[1] != 'x' || strspn(at + 2, "0123456789abcdefABCDEF") < 2) return false;
        byte = (uint8_t)strtoul((char[]){at[2], at[3], '\0'}, NULL, 16);
        at += 3;
      }
      if (!byte) return false;
      sd_buffer_append(&word, &byte, 1);
    }
    sd_strings_add(out, "%s", sd_buffer_text(&word));
  }
  return !*at && out->count;
}

static sd_status read_line(const char *line, sd_plan_file *out, sd_error *err) {
  SD_AUTO_FREE char *key = sd_format("%.*s", (int)strcspn(line, " \t"), line);
  const char *value = line + strlen(key) + strspn(line + strlen(key), " \t");
  sd_disturb_plan *plan = &out->plan;
  if (strcmp(key, "stall") == 0) return sd_parse_duration(value, &out->stall_s, err);
  if (strcmp(key, "timeout") == 0) return sd_parse_duration(value, &out->timeout_s, err);
  if (strcmp(key, "schedule") == 0) {
    plan->has_schedule = read_number(value, INT64_MAX, &plan->seed);
    return plan->has_schedule ? SD_OK : sd_fail(err, SD_INVALID, "the seed is not a number");
  }
  if (strcmp(key, "command") == 0) {
    sd_strings_free(&out->command);
    if (read_words(value, &out->command)) return SD_OK;
    return sd_fail(err, SD_INVALID, "each word of the command must be in double quotes");
  }
  if (strcmp(key, "directory") == 0) {
    SD_AUTO_STRINGS words = {0};
    if (!read_words(value, &words) || words.count != 1)
      return sd_fail(err, SD_INVALID, "the directory must be in double quotes");
    sd_set_text(&out->directory, "%s", words.items[0]);
    return SD_OK;
  }
  if (plan->step_count == SD_PLAN_STEPS_MAX)
    return sd_fail(err, SD_INVALID, "a plan has at most %d steps", SD_PLAN_STEPS_MAX);
  if (!sd_step_parse(line, &plan->steps[plan->step_count]))
    return sd_fail(err, SD_INVALID,
                   "this is no setting and no step\n  A step reads: kill-after write in main.1 at "
                   "9f2c41d07ab35e66 call 2");
  plan->step_count++;
  return SD_OK;
}

sd_status sd_plan_file_parse(sd_bytes text, sd_plan_file *out, sd_error *err) {
  if (!sd_is_plan(text) || memchr(text.data, '\0', text.size))
    return sd_fail(err, SD_INVALID, "it is not a plan of `shakedown fuzz job`");
  text = after(after(text, byte_order_mark), heading);
  SD_AUTO_FREE char *copy = sd_format("%.*s", (int)text.size, (const char *)text.data);
  if (strtol(copy, NULL, 10) != SD_PLAN_FORMAT)
    return sd_fail(err, SD_INVALID,
                   "this shakedown reads only plans of format %d\n  Use the one that wrote it",
                   SD_PLAN_FORMAT);
  char *rest = copy;
  strsep(&rest, "\n");
  for (int number = 2; rest; number++) {
    char *line = strsep(&rest, "\n");
    line += strspn(line, " \t");
    for (char *end = line + strlen(line); end > line && strchr(" \t\r", end[-1]);) *--end = '\0';
    if (*line && *line != '#' && read_line(line, out, err) != SD_OK)
      return sd_wrap(err, "line %d", number);
  }
  return out->command.count ? SD_OK : sd_fail(err, SD_INVALID, "the plan has no command");
}

void sd_plan_file_write(const sd_plan_file *file, const char *remark, sd_buffer *out) {
  sd_buffer_printf(out, "%s%d\n", heading, SD_PLAN_FORMAT);
  if (remark) {
    sd_buffer_printf(out, "# ");
    sd_append_printable(out, sd_bytes_of(remark), false);
    sd_buffer_printf(out, "\n");
  }
  write_words("command", sd_strings_argv(&file->command), out);
  if (file->directory) write_words("directory", (const char *[]){file->directory, NULL}, out);
  if (file->stall_s > 0) sd_buffer_printf(out, "stall %g\n", file->stall_s);
  if (file->timeout_s > 0) sd_buffer_printf(out, "timeout %g\n", file->timeout_s);
  if (file->plan.has_schedule) sd_buffer_printf(out, "schedule %" PRIu64 "\n", file->plan.seed);
  for (size_t i = 0; i < file->plan.step_count; i++) {
    SD_AUTO_FREE char *step = sd_step_text(&file->plan.steps[i]);
    sd_buffer_printf(out, "%s\n", step);
  }
}
