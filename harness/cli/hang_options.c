#include "cli/hang_options.h"

#include "base/file.h"

sd_status sd_refuse_options(const sd_arguments *arguments, const char *const *names,
                            const char *needed, sd_error *err) {
  for (; *names; names++)
    if (sd_option_given(arguments, *names))
      return sd_fail(err, SD_INVALID, "--%s needs %s\n  Add that, or leave --%s out", *names,
                     needed, *names);
  return SD_OK;
}

sd_status sd_check_hang_options(const sd_arguments *arguments, sd_error *err) {
  if (sd_option_given(arguments, "repeat")) return SD_OK;
  return sd_refuse_options(arguments, (const char *[]){"jobs", "all", NULL}, "--repeat", err);
}

double sd_read_grace(const sd_arguments *arguments) {
  const double usual_s = 300;
  if (sd_option_given(arguments, "grace")) return sd_option_seconds(arguments, "grace");
  return sd_option_given(arguments, "stall") ? sd_option_seconds(arguments, "stall") : usual_s;
}

sd_status sd_read_hang_options(const sd_arguments *arguments, sd_hang_options *out,
                               sd_watch_options *watch, sd_error *err) {
  bool seeded = sd_option_given(arguments, "seed");
  *out = (sd_hang_options){.stall_s = sd_option_seconds(arguments, "stall"),
                           .grace_s = sd_read_grace(arguments),
                           .timeout_s = sd_option_seconds(arguments, "timeout"),
                           .keep = sd_option_given(arguments, "keep"),
                           .snapshot_path = sd_option_text(arguments, "save-snapshot"),
                           .disturb = seeded,
                           .seed = seeded ? (uint64_t)sd_option_integer(arguments, "seed") : 1};
  watch->timeout_s = out->timeout_s;
  watch->keep = out->keep;
  if (!sd_option_given(arguments, "linger")) watch->linger_s = out->stall_s;
  if (!out->snapshot_path || sd_check_writable(out->snapshot_path, err) == SD_OK) return SD_OK;
  return err->status = SD_INVALID;
}

static bool is_for_each_run(const sd_arguments *arguments, const sd_option *option) {
  static const char *const of_the_whole[] = {"repeat", "jobs", "all", "seed"};
  for (size_t i = 0; i < SD_COUNT(of_the_whole); i++)
    if (strcmp(option->name, of_the_whole[i]) == 0) return false;
  for (const sd_option *common = arguments->common; common->name; common++)
    if (option == common) return false;
  return true;
}

sd_status sd_repeat_command(const sd_arguments *arguments, const sd_hang_options *hang,
                            sd_report *report, sd_error *err) {
  SD_AUTO_STRINGS tool = {0};
  sd_strings_add(&tool, "%s", arguments->spec->name);
  for (size_t i = 0; i < arguments->given_count; i++) {
    const sd_given_option *given = &arguments->given[i];
    if (!is_for_each_run(arguments, given->option)) continue;
    if (given->option->type == SD_OPTION_FLAG) sd_strings_add(&tool, "--%s", given->option->name);
    else sd_strings_add(&tool, "--%s=%s", given->option->name, given->value);
  }
  sd_repeat_options repeat = {sd_option_integer(arguments, "repeat"),
                              (int64_t)sd_option_jobs(arguments), sd_option_given(arguments, "all"),
                              sd_strings_argv(&tool)};
  return sd_hang_repeat(arguments->command, hang, &repeat, report, err);
}
