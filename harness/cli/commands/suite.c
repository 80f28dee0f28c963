#include "suite/suite.h"

#include <signal.h>
#include <sys/prctl.h>

#include "ci/gate/document.h"
#include "cli/hang_options.h"

// For helpers such as multiprocessing's resource tracker, which clean up after the last test.
static const double LINGER_S = 2;

static const sd_option options[] = {
    {"stall", SD_OPTION_DURATION, "S", "How long a likely hang must last without progress", "10"},
    {"grace", SD_OPTION_DURATION, "S", "As for run"},
    {"leaks", SD_OPTION_FLAG, NULL, "Also count what each test leaves behind"},
    {"cuda", SD_OPTION_FLAG, NULL, "As for run"},
    {"no-cuda", SD_OPTION_FLAG, NULL, "As for run"},
    {"baseline", SD_OPTION_PATH, "FILE", "Accept the findings that this file lists"},
    {"check", SD_OPTION_FLAG, NULL, "Only check the options, and write an inconclusive report"},
    {0}};

static sd_status load_baseline(const char *path, sd_baseline *out, sd_error *err) {
  if (!path) return SD_OK;
  SD_AUTO_BUFFER text = {0};
  SD_TRY(sd_document_read(path, &text, err));
  return sd_baseline_parse(path, sd_buffer_bytes(&text), out, err);
}

static sd_status run(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  SD_AUTO_BASELINE baseline = {0};
  if (load_baseline(sd_option_text(arguments, "baseline"), &baseline, err) != SD_OK)
    return err->status = SD_INVALID;
  if (sd_option_given(arguments, "check"))
    return sd_fail(err, SD_FAILED, "the tests did not run to their end");
  if (!arguments->command)
    return sd_fail(err, SD_INVALID, "no command is given\n  Run: pytest --shakedown");
  // The user knows only of the pytest that started us, and may kill that.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  bool counts = sd_option_given(arguments, "leaks");
  sd_watch_options watch = {arguments->command,     .timeout_s = INFINITY,
                            .duration_s = INFINITY, .linger_s = LINGER_S,
                            .hides_status = true,   .cuda = sd_option_given(arguments, "cuda"),
                            .logs_opencl = counts};
  sd_hang_options hang = {.stall_s = sd_option_seconds(arguments, "stall"),
                          .grace_s = sd_read_grace(arguments),
                          .timeout_s = INFINITY};
  sd_monitor monitors[2] = {sd_test_hang_monitor(&hang, &baseline)};
  size_t count = 1;
  if (counts)
    monitors[count++] = sd_test_leak_monitor(&baseline, sd_option_given(arguments, "no-cuda"));
  return sd_watch_job(&watch, monitors, count, report, err);
}

static const sd_tool suite_tool = {
    .command = {.name = "suite",
                .usage = "-- COMMAND...",
                .summary = "Watch one process of a test suite, for pytest --shakedown",
                .description = "The pytest plug-in runs this, and tells it which test is running.",
                .examples = "shakedown suite --check --baseline shakedown-baseline.yml",
                .options = options,
                .takes_command = true},
    .run = run};
SD_REGISTER_TOOL(suite_tool)
