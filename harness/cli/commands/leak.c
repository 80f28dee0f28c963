#include "leak/leak.h"

#include "cli/tool.h"

static const double pid_duration_s = 30;

static const sd_option options[] = {
    {"mark", SD_OPTION_REGEX, "REGEX",
     "A trial ends at each line of output that matches; without it, growth is for each second"},
    {"pid", SD_OPTION_INTEGER, "PID", "Watch a running process tree, through /proc alone", .min = 1,
     .max = 1 << 22},
    {"duration", SD_OPTION_DURATION, "S",
     "Judge after this long, and end the command (default: 30 with --pid, and else none)"},
    {"allow", SD_OPTION_TEXT, "KIND=AMOUNT",
     "Accept this much growth for each trial, as in heap=4k or fd=0.1", .repeatable = true},
    {"suppress", SD_OPTION_TEXT, "PATTERN",
     "Accept growth whose stack has this function or library; * matches anything",
     .repeatable = true},
    {"suppressions", SD_OPTION_PATH, "FILE", "Read such patterns, one on each line",
     .repeatable = true},
    {0},
};

static sd_status read_allowances(const sd_arguments *arguments, sd_leak_rules *rules,
                                 sd_error *err) {
  const char *value;
  for (size_t i = 0; (value = sd_option_nth(arguments, "allow", i)); i++)
    SD_TRY(sd_leak_rules_allow(rules, value, err));
  return SD_OK;
}

static sd_status read_rules(const sd_arguments *arguments, sd_leak_rules *rules, sd_error *err) {
  SD_TRY(read_allowances(arguments, rules, err));
  sd_option_all(arguments, "suppress", &rules->suppressed);
  const char *value;
  for (size_t i = 0; (value = sd_option_nth(arguments, "suppressions", i)); i++)
    SD_TRY(sd_leak_rules_load(rules, value, err));
  return SD_OK;
}

static sd_status check_usage(const sd_arguments *arguments, sd_error *err) {
  if ((arguments->command != NULL) == sd_option_given(arguments, "pid"))
    return sd_fail(err, SD_INVALID, "name one thing to watch\n  Give -- COMMAND... or --pid PID");
  return read_allowances(arguments, &(sd_leak_rules){0}, err);
}

static sd_status run(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  SD_CLEANUP(sd_leak_rules_free) sd_leak_rules rules = {0};
  SD_TRY(read_rules(arguments, &rules, err));
  sd_leak_options leak = {sd_option_text(arguments, "mark"),
                          sd_option_seconds(arguments, "duration"), rules};
  if (arguments->command) return sd_leak_watch_command(arguments->command, &leak, report, err);
  if (!sd_option_given(arguments, "duration")) leak.duration_s = pid_duration_s;
  return sd_leak_watch_pid((pid_t)sd_option_integer(arguments, "pid"), &leak, report, err);
}

static const sd_tool leak_tool = {
    .command =
        {.name = "leak",
         .usage = "(-- COMMAND... | --pid PID)",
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
    .check_usage = check_usage};
SD_REGISTER_TOOL(leak_tool)
