#include "cli/tool.h"

static sd_status run_report(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  if (!arguments->operand_count)
    return sd_fail(err, SD_INVALID, "no report is named\n  Name a file that --json wrote");
  SD_AUTO(sd_report) *saved = NULL;
  if (sd_report_load(arguments->operands[0], &saved, err) != SD_OK) return err->status = SD_INVALID;
  sd_report empty = *report;
  *report = *saved;
  *saved = empty;
  return SD_OK;
}

static const sd_tool report_tool = {
    .command = {.name = "report",
                .usage = "FILE.json",
                .summary = "Show a saved report again, or write it in other formats",
                .description = "The exit status is that of the saved verdict.",
                .examples = "shakedown report run.json\n"
                            "shakedown report run.json --html run.html --junit run.xml\n"
                            "shakedown report run.json --text - | less",
                .operands_max = 1},
    .run = run_report,
};
SD_REGISTER_TOOL(report_tool)
