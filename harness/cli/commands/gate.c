#include "ci/gate/gate.h"

#include "ci/gate/baseline.h"
#include "ci/gate/plan.h"
#include "cli/tool.h"

static sd_status run_gate(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  sd_gate_tool tools[SD_COMMANDS_MAX];
  sd_gate_commands commands = {tools, .common = sd_shakedown.common};
  for (size_t i = 0; i < sd_shakedown.command_count; i++) {
    const sd_tool *tool = (const sd_tool *)sd_shakedown.commands[i];
    if (tool->check.key)
      tools[commands.count++] = (sd_gate_tool){&tool->command, &tool->check, tool->check_usage};
  }
  SD_AUTO_STRINGS only = {0};
  sd_option_all(arguments, "only", &only);
  sd_gate_options options = {.commands = commands,
                             .file = arguments->operands[0],
                             .only = sd_strings_argv(&only),
                             .jobs = (size_t)sd_option_integer(arguments, "jobs"),
                             .baseline = sd_option_text(arguments, "baseline"),
                             .accept_reason = sd_option_text(arguments, "accept"),
                             .narrow = sd_option_given(arguments, "narrow"),
                             .list = sd_only_lists(arguments)};
  return sd_gate(&options, report, err);
}

static const sd_option gate_options[] = {
    {"jobs", SD_OPTION_INTEGER, "N", .min = 1, .max = SD_GATE_JOBS_MAX,
     .help = "Run up to N checks at a time, whatever the file says"},
    {"only", SD_OPTION_TEXT, "NAME", .help = "Run only the check of this name", .repeatable = true},
    {"baseline", SD_OPTION_PATH, "FILE",
     .help = "The accepted findings, in place of " SD_BASELINE_FILE " beside the gate file"},
    {"accept", SD_OPTION_TEXT, "REASON",
     .help = "Add this run's new errors to the baseline, with this reason"},
    {"narrow", SD_OPTION_FLAG,
     .help = "Replace each broad entry of the baseline with entries for what it accepts now"},
    {"list", SD_OPTION_FLAG, .help = "Check the file, print each check's command, and run nothing"},
    {0},
};

static const sd_tool gate_tool = {
    .command = {.name = "gate",
                .usage = "[FILE]",
                .summary = "Run the checks of " SD_GATE_FILE ", for one verdict",
                .description =
                    "A check is a name and one shakedown command, whose long options are "
                    "its keys. Each runs in the file's folder, as a process of its own, "
                    "within a time budget. A check that could not run never passes.",
                .examples = "shakedown gate\n"
                            "shakedown gate --jobs 2 --junit gate.xml --html gate.html\n"
                            "shakedown gate --accept 'known, see ticket 412'",
                .options = gate_options,
                .operands_max = 1},
    .run = run_gate,
    .is_quiet = sd_only_lists,
};
SD_REGISTER_TOOL(gate_tool)
