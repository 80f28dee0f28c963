#include "cli/fuzz_job_options.h"

#include "fuzz/campaign/folder.h"

static sd_status add_classes(const char *list, unsigned *classes, sd_error *err) {
  SD_AUTO_FREE char *copy = sd_copy_text(list);
  for (char *rest = copy; rest;) {
    const char *name = strsep(&rest, ",");
    name += strspn(name, " ");
    sd_fault_class found = 0;
    while (found < SD_CLASS_COUNT && strcmp(sd_class_names[found], name) != 0) found++;
    if (found == SD_CLASS_COUNT)
      return sd_fail(err, SD_INVALID,
                     "--only: '%.40s' is no class\n  Choose among schedule, io, kill, cut, fail "
                     "and freeze",
                     name);
    *classes |= 1U << found;
  }
  return SD_OK;
}

static double seconds_or(const sd_arguments *arguments, const char *name, double fallback) {
  return sd_option_given(arguments, name) ? sd_option_seconds(arguments, name) : fallback;
}

sd_status sd_read_fuzz_job_options(const sd_arguments *arguments, sd_fuzz_job_options *out,
                                   sd_error *err) {
  bool is_bounded = sd_option_given(arguments, "time") || sd_option_given(arguments, "runs");
  if (!sd_option_given(arguments, "dir") || !is_bounded || !arguments->command)
    return sd_fail(err, SD_INVALID,
                   "a campaign needs a folder, a time or a number of runs, and a command\n  Give "
                   "them as in --dir faults --time 10m -- python3 tune.py");
  *out = (sd_fuzz_job_options){.command = arguments->command,
                               .folder = sd_option_text(arguments, "dir"),
                               .seconds = sd_option_seconds(arguments, "time"),
                               .runs = sd_option_integer(arguments, "runs"),
                               .seed = (uint64_t)sd_option_integer(arguments, "seed"),
                               .stall_s = seconds_or(arguments, "stall", SD_JOB_USUAL_STALL_S),
                               .timeout_s = seconds_or(arguments, "timeout", 0),
                               .stops_at_first_find = sd_option_given(arguments, "until-find")};
  for (size_t i = 0; sd_option_nth(arguments, "only", i); i++)
    SD_TRY(add_classes(sd_option_nth(arguments, "only", i), &out->classes, err));
  if (!out->classes) out->classes = ~(1U << SD_CLASS_FREEZE);
  return SD_OK;
}

sd_status sd_read_shard(const sd_arguments *arguments, int *shard, int *shard_count,
                        sd_error *err) {
  const char *text = sd_option_text(arguments, "shard");
  char *end;
  long number = strtol(text, &end, 10);
  long count = *end == '/' ? strtol(end + 1, &end, 10) : 0;
  if (*end || number < 1 || number > count || count > SD_SHARDS_MAX)
    return sd_fail(err, SD_INVALID,
                   "--shard '%.40s' is not I/N, with I from 1 to N and N at most %d", text,
                   SD_SHARDS_MAX);
  *shard = (int)number;
  *shard_count = (int)count;
  return SD_OK;
}
