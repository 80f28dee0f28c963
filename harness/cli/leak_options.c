#include "cli/leak_options.h"

#include "base/file.h"

static sd_status read_amounts(const sd_arguments *arguments, sd_leak_rules *rules, sd_error *err) {
  const char *value = sd_option_text(arguments, "min-growth");
  if (value) SD_TRY(sd_leak_rules_set_min_growth(rules, value, err));
  for (size_t i = 0; (value = sd_option_nth(arguments, "allow", i)); i++)
    SD_TRY(sd_leak_rules_allow(rules, value, err));
  return SD_OK;
}

static sd_status read_rules(const sd_arguments *arguments, sd_leak_rules *rules, sd_error *err) {
  SD_TRY(read_amounts(arguments, rules, err));
  sd_option_all(arguments, "suppress", &rules->suppressed);
  const char *value;
  for (size_t i = 0; (value = sd_option_nth(arguments, "suppressions", i)); i++)
    SD_TRY(sd_leak_rules_load(rules, value, err));
  return SD_OK;
}

sd_status sd_check_leak_options(const sd_arguments *arguments, sd_error *err) {
  return read_amounts(arguments, &(sd_leak_rules){0}, err);
}

sd_status sd_read_leak_options(const sd_arguments *arguments, sd_leak_options *out,
                               sd_watch_options *watch, sd_error *err) {
  watch->mark = out->mark = sd_option_text(arguments, "mark");
  watch->duration_s = out->duration_s = sd_option_seconds(arguments, "duration");
  out->accepts_uncounted_cuda = sd_option_given(arguments, "no-cuda");
  out->history_path = sd_option_text(arguments, "save-history");
  if (out->history_path && sd_check_writable(out->history_path, err) != SD_OK)
    return err->status = SD_INVALID;
  return read_rules(arguments, &out->rules, err);
}
