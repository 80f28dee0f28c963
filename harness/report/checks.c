#include "report/checks.h"

sd_check_results sd_report_checks(const sd_report *report) {
  sd_check_results checks = {0};
  if (strcmp(report->tool, "gate") != 0) return checks;
  const json_t *entries = json_object_get(report->details, "checks");
  for (size_t i = 0; i < json_array_size(entries); i++) {
    const json_t *entry = json_array_get(entries, i);
    const char *name = sd_json_text(entry, "name");
    sd_check_result *check = SD_PUSH(&checks);
    check->name = name ? name : "(unnamed)";
    check->output = sd_json_text(entry, "output");
    sd_error err;
    if (sd_report_from_json(entry, &check->report, &err) == SD_OK) continue;
    check->report = sd_report_new("unknown");
    sd_strings_add(&check->report->unseen, "%s", err.message);
  }
  return checks;
}

void sd_check_results_free(sd_check_results *checks) {
  SD_EACH(check, checks) sd_report_free(check->report);
  free(checks->items);
}

const char *sd_check_telling_output(const sd_check_result *check) {
  sd_verdict verdict = sd_report_verdict(check->report);
  bool explained = verdict == SD_VERDICT_CLEAN || verdict == SD_VERDICT_FINDINGS;
  return explained || !check->output || !*check->output ? NULL : check->output;
}
