#include "hang/hang.h"

#include "base/file.h"
#include "cli/tool.h"

static const sd_option options[] = {
    {"stall", SD_OPTION_DURATION, "S", "How long a likely hang must last without progress", "10"},
    {"timeout", SD_OPTION_DURATION, "S",
     "Give the best diagnosis after this long, and end the command"},
    {"pid", SD_OPTION_INTEGER, "PID", "Diagnose a running process tree, and leave it as it was",
     .min = 1, .max = 1 << 22},
    {"keep", SD_OPTION_FLAG, NULL, "Leave a hung command running, for a debugger"},
    {"repeat", SD_OPTION_INTEGER, "N",
     "Rerun up to N times under scheduling disturbance, until it hangs", .min = 1},
    {"jobs", SD_OPTION_INTEGER, "N", "With --repeat: runs at once (default: one for each CPU)",
     .min = 1, .max = 256},
    {"all", SD_OPTION_FLAG, NULL,
     "With --repeat: make all N runs, for a better estimate of the rate"},
    {"seed", SD_OPTION_INTEGER, "N",
     "Disturb scheduling with this seed; --repeat counts up from it, or from 1", .max = INT32_MAX},
    {"save-snapshot", SD_OPTION_PATH, "FILE", "Save all that was seen of a hung or running tree"},
    {"snapshot", SD_OPTION_PATH, "FILE", "Diagnose a saved snapshot"},
    {0},
};

static sd_status refuse_with(const sd_arguments *arguments, const char *const *names,
                             const char *needed, sd_error *err) {
  for (; *names; names++)
    if (sd_option_given(arguments, *names))
      return sd_fail(err, SD_INVALID, "--%s needs %s\n  Add that, or leave --%s out", *names,
                     needed, *names);
  return SD_OK;
}

static sd_status check_usage(const sd_arguments *arguments, sd_error *err) {
  bool saved = sd_option_given(arguments, "snapshot");
  if ((arguments->command != NULL) + sd_option_given(arguments, "pid") + saved != 1)
    return sd_fail(
        err, SD_INVALID,
        "name one thing to diagnose\n  Give -- COMMAND..., --pid PID or --snapshot FILE");
  if (!arguments->command)
    SD_TRY(refuse_with(arguments, (const char *[]){"keep", "repeat", "seed", NULL}, "-- COMMAND...",
                       err));
  if (saved)
    SD_TRY(refuse_with(arguments, (const char *[]){"timeout", "save-snapshot", NULL},
                       "a command or --pid", err));
  if (!sd_option_given(arguments, "repeat"))
    SD_TRY(refuse_with(arguments, (const char *[]){"jobs", "all", NULL}, "--repeat", err));
  return SD_OK;
}

static sd_status check_snapshot_path(const sd_arguments *arguments, sd_error *err) {
  const char *path = sd_option_text(arguments, "save-snapshot");
  if (!path || sd_check_writable(path, err) == SD_OK) return SD_OK;
  return err->status = SD_INVALID;
}

static sd_status run(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  SD_TRY(check_snapshot_path(arguments, err));
  bool seeded = sd_option_given(arguments, "seed");
  sd_hang_options hang = {.stall_s = sd_option_seconds(arguments, "stall"),
                          .timeout_s = sd_option_seconds(arguments, "timeout"),
                          .keep = sd_option_given(arguments, "keep"),
                          .snapshot_path = sd_option_text(arguments, "save-snapshot"),
                          .disturb = seeded,
                          .seed = seeded ? (uint64_t)sd_option_integer(arguments, "seed") : 1};
  if (sd_option_given(arguments, "snapshot"))
    return sd_hang_diagnose_file(sd_option_text(arguments, "snapshot"), &hang, report, err);
  if (sd_option_given(arguments, "pid"))
    return sd_hang_watch_pid((pid_t)sd_option_integer(arguments, "pid"), &hang, report, err);
  if (!sd_option_given(arguments, "repeat"))
    return sd_hang_watch_command(arguments->command, &hang, report, err);
  sd_repeat_options repeat = {sd_option_integer(arguments, "repeat"),
                              (int64_t)sd_option_jobs(arguments),
                              sd_option_given(arguments, "all")};
  return sd_hang_repeat(arguments->command, &hang, &repeat, report, err);
}

static const sd_tool hang_tool = {
    .command =
        {.name = "hang",
         .usage = "(-- COMMAND... | --pid PID | --snapshot FILE)",
         .summary = "Name the cause of a hang in any process tree",
         .description =
             "Watches unmodified C, C++ and Python programs from outside, without root, and joins\n"
             "the waits of all their threads and processes into one graph. A command is ended at\n"
             "once when its hang is proven, after --stall when only an unasked-for outsider could\n"
             "end it, and otherwise only at --timeout.",
         .examples = "shakedown hang --timeout 10m -- python3 tune.py\n"
                     "shakedown hang --stall 2 --pid 4121\n"
                     "shakedown hang --repeat 500 --keep -- ./flaky_test",
         .options = options,
         .takes_command = true},
    .run = run,
    .check_usage = check_usage};
SD_REGISTER_TOOL(hang_tool)
