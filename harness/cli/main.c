// The shakedown program: options in, one call, report out.
#include "base/deadline.h"
#include "cli/tool.h"
#include "report/outputs.h"
#include "watch/output.h"

sd_program sd_shakedown = {
    .name = "shakedown",
    .summary = "Finds and explains the hangs, leaks and lifetime bugs of measurement runtimes.",
    .epilogue =
        "Exit status: 0 clean, 1 findings, 2 bad usage or input, 3 could not see enough to\n"
        "judge, 4 nothing found but the watched command failed.",
    .common = sd_output_options,
};

static int refuse(const sd_arguments *arguments, const sd_error *err) {
  sd_program_print_error(&sd_shakedown, arguments->spec, err);
  return SD_EXIT_USAGE;
}

static int run_tool(const sd_arguments *arguments) {
  const sd_tool *tool = (const sd_tool *)arguments->spec;
  sd_error err;
  if (tool->check_usage && tool->check_usage(arguments, &err) != SD_OK)
    return refuse(arguments, &err);
  if (sd_outputs_check(arguments, &err) != SD_OK) return refuse(arguments, &err);

  SD_AUTO_FREE char *name =
      sd_format("%.*s", (int)strcspn(tool->command.name, " "), tool->command.name);
  SD_AUTO(sd_report) *report = sd_report_new(name);
  sd_strings_add_all(&report->command, arguments->command);
  int64_t start_ns = sd_now_ns();
  sd_status status = tool->run(arguments, report, &err);
  if (status == SD_INVALID || status == SD_NOT_FOUND || status == SD_LIMIT)
    return refuse(arguments, &err);
  if (status != SD_OK) sd_strings_add(&report->unseen, "%s", err.message);
  if (report->seconds == 0) report->seconds = sd_seconds_since(start_ns);

  bool show = status != SD_OK || !tool->is_quiet || !tool->is_quiet(arguments);
  sd_status written = sd_outputs_write(arguments, report, show, &err);
  return written == SD_OK ? (int)sd_report_verdict(report) : refuse(arguments, &err);
}

int main(int argc, char **argv) {
  sd_reserve_standard_descriptors();
  SD_AUTO_ARGUMENTS arguments = {0};
  int exit_code = 0;
  if (!sd_program_parse(&sd_shakedown, argc, argv, &arguments, &exit_code)) return exit_code;
  return run_tool(&arguments);
}
