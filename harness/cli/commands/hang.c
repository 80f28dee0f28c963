#include "cli/hang_options.h"

static const sd_option options[] = {
    SD_HANG_OPTIONS,
    SD_WATCH_OPTIONS,
    {"pid", SD_OPTION_INTEGER, "PID", "Diagnose a running process tree, and leave it as it was",
     .min = 1, .max = 1 << 22},
    {"snapshot", SD_OPTION_PATH, "FILE", "Diagnose a saved snapshot"},
    {0},
};

static sd_status check_usage(const sd_arguments *arguments, sd_error *err) {
  bool saved = sd_option_given(arguments, "snapshot");
  if ((arguments->command != NULL) + sd_option_given(arguments, "pid") + saved != 1)
    return sd_fail(
        err, SD_INVALID,
        "name one thing to diagnose\n  Give -- COMMAND..., --pid PID or --snapshot FILE");
  if (!arguments->command)
    SD_TRY(sd_refuse_options(arguments, (const char *[]){"keep", "repeat", "seed", "linger", NULL},
                             "-- COMMAND...", err));
  if (saved)
    SD_TRY(sd_refuse_options(arguments, (const char *[]){"timeout", "save-snapshot", NULL},
                             "a command or --pid", err));
  SD_TRY(sd_check_watch_options(arguments, err));
  return sd_check_hang_options(arguments, err);
}

static sd_status run(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  sd_watch_options watch = sd_read_watch_options(arguments);
  sd_hang_options hang;
  SD_TRY(sd_read_hang_options(arguments, &hang, &watch, err));
  if (sd_option_given(arguments, "snapshot"))
    return sd_hang_diagnose_file(sd_option_text(arguments, "snapshot"), &hang, report, err);
  if (sd_option_given(arguments, "pid"))
    return sd_hang_watch_pid((pid_t)sd_option_integer(arguments, "pid"), &hang, report, err);
  if (sd_option_given(arguments, "repeat")) return sd_repeat_command(arguments, &hang, report, err);
  sd_monitor monitor = sd_hang_monitor(&hang);
  return sd_watch_job(&watch, &monitor, 1, report, err);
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
    .check_usage = check_usage,
    .check = {"hang", .needs = {{"command", "pid"}}, .diagnoses_at_timeout = true}};
SD_REGISTER_TOOL(hang_tool)
