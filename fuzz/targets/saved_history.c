// Links: sd_leak
#include "fuzz/support/target.h"
#include "leak/judge/judge.h"
#include "leak/saved.h"

// NULL if it is refused. Otherwise *saved_again is what was read, written once more.
static sd_report *judge(const json_t *json, json_t **saved_again) {
  SD_AUTO_HISTORY history = {0};
  SD_CLEANUP(sd_leak_rules_free) sd_leak_rules rules = {0};
  SD_AUTO(sd_report) *report = sd_report_new("leak");
  sd_error err;
  if (sd_history_from_json(json, &history, &rules, report, &err) != SD_OK) return NULL;
  *saved_again = sd_history_to_json(&history, &rules, report);
  sd_leak_judge(&history, &rules, report);
  return SD_MOVE(report);
}

static void run(sd_fuzz_input *input) {
  SD_AUTO(json_t) *json = NULL;
  SD_AUTO(json_t) *second = NULL;
  SD_AUTO(json_t) *third = NULL;
  sd_error err;
  if (sd_json_parse(sd_fuzz_rest(input), &json, &err) != SD_OK) return;
  SD_AUTO(sd_report) *report = judge(json, &second);
  if (!report) return;
  SD_AUTO(sd_report) *again = judge(second, &third);
  SD_FUZZ_REQUIRE(again && sd_report_verdict(again) == sd_report_verdict(report) &&
                      again->findings.count == report->findings.count,
                  "wrong-result", "a history that is saved again gives another verdict");
}

SD_FUZZ_TARGET(.summary = "saved leak histories, read and judged", .input_bytes_max = 16384,
               .run = run);
