#include "cli/hang_options.h"
#include "cli/leak_options.h"

static const sd_option options[] = {SD_HANG_OPTIONS, SD_LEAK_OPTIONS, SD_WATCH_OPTIONS, {0}};

static sd_status check_usage(const sd_arguments *arguments, sd_error *err) {
  if (!arguments->command)
    return sd_fail(err, SD_INVALID, "no command is given\n  Write: shakedown run -- COMMAND...");
  SD_TRY(sd_check_hang_options(arguments, err));
  SD_TRY(sd_check_watch_options(arguments, err));
  return sd_check_leak_options(arguments, err);
}

static sd_status run(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  sd_watch_options watch = sd_read_watch_options(arguments);
  watch.logs_opencl = true;
  sd_hang_options hang;
  SD_CLEANUP(sd_leak_options_free) sd_leak_options leak = {.rules.has_run_defaults = true};
  SD_TRY(sd_read_hang_options(arguments, &hang, &watch, err));
  SD_TRY(sd_read_leak_options(arguments, &leak, &watch, err));
  if (sd_option_given(arguments, "repeat")) return sd_repeat_command(arguments, &hang, report, err);
  sd_monitor monitors[] = {sd_hang_monitor(&hang), sd_leak_monitor(&leak)};
  return sd_watch_job(&watch, monitors, SD_COUNT(monitors), report, err);
}

static const sd_tool run_tool = {
    .command = {.name = "run",
                .usage = "-- COMMAND...",
                .summary = "Watch a job once, for hangs and for growth",
                .description =
                    "Does the work of hang and leak in one pass, for one report. To judge "
                    "growth it must know where each trial ends: give --mark, or have the job "
                    "send marks of its own.",
                .examples =
                    "shakedown run -- python3 tune.py\n"
                    "shakedown run --mark '^trial' --timeout 8h --html run.html -- python3 tune.py",
                .options = options,
                .takes_command = true},
    .run = run,
    .check_usage = check_usage,
    .check = {"run", .needs = {{"command"}}, .diagnoses_at_timeout = true}};
SD_REGISTER_TOOL(run_tool)
