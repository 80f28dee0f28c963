// Links: sd_gate
#include "ci/gate/baseline.h"
#include "ci/gate/plan.h"
#include "fuzz/support/target.h"

// An option of each type but the regular expression, on which glibc's own time is unbounded.
static const sd_option options[] = {
    {"stall", SD_OPTION_DURATION},
    {"timeout", SD_OPTION_DURATION},
    {"pid", SD_OPTION_INTEGER, .min = 1},
    {"mark", SD_OPTION_TEXT, .repeatable = true},
    {"dir", SD_OPTION_PATH},
    {"time", SD_OPTION_DURATION},
    {"engine", SD_OPTION_CHOICE, .choices = (const char *const[]){"afl", "both", NULL}},
    {"until-find", SD_OPTION_FLAG},
    {0}};
static const sd_option common[] = {{"json", SD_OPTION_PATH}, {0}};
static const sd_command hang = {"hang", .options = options, .takes_command = true};
static const sd_command fuzz = {"fuzz run", .options = options, .operands_max = SIZE_MAX};
static const sd_check_form hang_form = {"hang", .needs = {{"command", "pid"}}};
static const sd_check_form fuzz_form = {"fuzz", "targets", .needs = {{"dir"}, {"time"}}};
static const sd_gate_tool tools[] = {{&hang, &hang_form}, {&fuzz, &fuzz_form}};
static const sd_gate_commands commands = {tools, SD_COUNT(tools), common};

static void require_a_place(const sd_error *err) {
  SD_FUZZ_REQUIRE(err->status == SD_INVALID && strncmp(err->message, "file:", 5) == 0 &&
                      strtol(err->message + 5, NULL, 10) > 0,
                  "wrong-result", "a mistake was reported without its line");
}

static void read_as_gate_file(sd_bytes text) {
  SD_AUTO_PLAN plan = {0};
  sd_error err;
  if (sd_plan_parse(&commands, "file", text, &plan, &err) != SD_OK) {
    require_a_place(&err);
    return;
  }
  SD_EACH(check, &plan.checks) {
    SD_AUTO_STRINGS argv = {0};
    sd_invocation_argv(&check->invocation, NULL, &argv);
    bool is_fuzz = check->invocation.tool->command == &fuzz;
    SD_AUTO_ARGUMENTS arguments = {0};
    // What the gate accepts, the command must accept.
    SD_FUZZ_REQUIRE_OK(sd_arguments_parse(is_fuzz ? &fuzz : &hang, common,
                                          (int)argv.count - is_fuzz, argv.items + is_fuzz,
                                          &arguments, &err),
                       &err);
    SD_FUZZ_REQUIRE(check->budget_s > 0 && !arguments.help, "wrong-result",
                    "a check would check nothing");
  }
}

static void read_as_baseline(sd_bytes text) {
  SD_AUTO_BASELINE baseline = {0};
  sd_error err;
  if (sd_baseline_parse("file", text, &baseline, &err) != SD_OK) {
    require_a_place(&err);
    return;
  }
  SD_AUTO(sd_report) *report = sd_report_new("hang");
  sd_finding *finding = sd_report_add(report, sd_finding_new("spin", SD_LEVEL_ERROR, SD_PROVEN));
  finding->summary =
      sd_format("%.*s", (int)(text.size < 200 ? text.size : 200), (const char *)text.data);
  finding->growth = (sd_growth_figure){.per_trial = (double)text.size, .unit = sd_format("bytes")};
  // Let it outgrow or replace an entry, where there is one.
  if (baseline.entries.count) finding->fingerprint = baseline.entries.items[0].fingerprint;
  sd_baseline_accept(&baseline, "check", report, "a reason");
  SD_AUTO_BUFFER written = {0};
  sd_baseline_write(&baseline, &written);
  SD_AUTO_BASELINE again = {0};
  SD_FUZZ_REQUIRE_OK(sd_baseline_parse("file", sd_buffer_bytes(&written), &again, &err), &err);
  sd_baseline_apply(&again, "check", report);
  size_t kept = 0;
  SD_EACH(entry, &baseline.entries) kept += !entry->is_replaced;
  SD_FUZZ_REQUIRE(again.entries.count == kept && sd_report_verdict(report) == SD_VERDICT_CLEAN,
                  "wrong-result", "an entry was lost when the baseline was saved");
}

static void run(sd_fuzz_input *input) {
  sd_bytes text = sd_fuzz_rest(input);
  read_as_gate_file(text);
  read_as_baseline(text);
}

SD_FUZZ_TARGET(.summary = "gate files and baselines", .run = run);
