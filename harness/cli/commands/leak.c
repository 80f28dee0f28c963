#include "cli/hang_options.h"
#include "cli/leak_options.h"

static const double pid_duration_s = 30;

static const sd_option options[] = {
    SD_LEAK_OPTIONS,
    SD_WATCH_OPTIONS,
    {"pid", SD_OPTION_INTEGER, "PID", "Watch a running process tree, through /proc alone", .min = 1,
     .max = 1 << 22},
    {"history", SD_OPTION_PATH, "FILE",
     "Judge a saved history, by the rules of its run and any given here"},
    {0},
};

static sd_status check_usage(const sd_arguments *arguments, sd_error *err) {
  bool saved = sd_option_given(arguments, "history");
  if ((arguments->command != NULL) + sd_option_given(arguments, "pid") + saved != 1)
    return sd_fail(err, SD_INVALID,
                   "name one thing to watch\n  Give -- COMMAND..., --pid PID or --history FILE");
  if (saved)
    SD_TRY(sd_refuse_options(
        arguments, (const char *[]){"mark", "duration", "linger", "save-history", "no-cuda", NULL},
        "a command or --pid", err));
  SD_TRY(sd_check_watch_options(arguments, err));
  return sd_check_leak_options(arguments, err);
}

static sd_status run(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  sd_watch_options watch = sd_read_watch_options(arguments);
  SD_CLEANUP(sd_leak_options_free) sd_leak_options leak = {0};
  SD_TRY(sd_read_leak_options(arguments, &leak, &watch, err));
  if (sd_option_given(arguments, "history"))
    return sd_leak_judge_file(sd_option_text(arguments, "history"), &leak.rules, report, err);
  if (arguments->command) {
    sd_monitor monitor = sd_leak_monitor(&leak);
    return sd_watch_job(&watch, &monitor, 1, report, err);
  }
  if (!sd_option_given(arguments, "duration")) leak.duration_s = pid_duration_s;
  return sd_leak_watch_pid((pid_t)sd_option_integer(arguments, "pid"), &leak, report, err);
}

static const sd_tool leak_tool = {
    .command =
        {.name = "leak",
         .usage = "(-- COMMAND... | --pid PID | --history FILE)",
         .summary = "Find what there is more of after every trial, in any process tree",
         .description =
             "Counts heap, mappings, descriptors, threads, processes, temporary files and OpenCL\n"
             "objects in unmodified C, C++ and Python programs, by the stack that acquired them,\n"
             "and reports what still grows in the second half of the run. Whether it is "
             "reachable,\n"
             "and how a worker ends, make no difference. A verdict needs 20 trials.",
         .examples =
             "shakedown leak --mark '^trial' -- python3 tune.py\n"
             "shakedown leak --mark '^trial' --allow heap=1k --suppress 'libLLVM*' -- ./tuner\n"
             "shakedown leak --duration 10m --pid 4121",
         .options = options,
         .takes_command = true},
    .run = run,
    .check_usage = check_usage,
    .check = {"leak", .needs = {{"command", "pid"}}}};
SD_REGISTER_TOOL(leak_tool)
