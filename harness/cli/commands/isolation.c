#include "replay/isolation.h"

#include "cli/tool.h"

static const sd_option options[] = {
    {"only-option", SD_OPTION_TEXT, "OPTION", .fallback = "--only",
     .help = "The command's option that selects one candidate by name"},
    {"timeout", SD_OPTION_DURATION, "S", .fallback = "10m",
     .help = "Give up on a run after this long"},
    {0},
};

static sd_status run(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  if (!arguments->command)
    return sd_fail(err, SD_INVALID, "no command to check\n  Write shakedown isolation -- COMMAND");
  sd_isolation_options check = {.command = arguments->command,
                                .only_option = sd_option_text(arguments, "only-option"),
                                .timeout_s = sd_option_seconds(arguments, "timeout")};
  return sd_isolation_check(&check, report, err);
}

static const sd_tool isolation = {
    .command = {.name = "isolation",
                .usage = "-- COMMAND...",
                .summary = "Check that each candidate gives in a batch what it gives alone",
                .description = "The command prints a line \"candidate NAME: OUTCOME\" for each "
                               "candidate. It is run once as given, and once for each candidate "
                               "with --only NAME added.",
                .examples = "shakedown isolation -- python3 measure.py",
                .options = options,
                .takes_command = true},
    .run = run,
    .check = {"isolation", .needs = {{"command"}}}};
SD_REGISTER_TOOL(isolation)
