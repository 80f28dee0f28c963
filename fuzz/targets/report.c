// Links: sd_report
#include "report/report.h"
#include "fuzz/support/target.h"

static void run(sd_fuzz_input *input) {
  SD_AUTO(json_t) *json = NULL;
  SD_AUTO(sd_report) *report = NULL;
  sd_error err;
  if (sd_json_parse(sd_fuzz_rest(input), &json, &err) != SD_OK) return;
  if (sd_report_from_json(json, &report, &err) != SD_OK) return;

  SD_AUTO(json_t) *saved = sd_report_to_json(report);
  SD_AUTO(sd_report) *reread = NULL;
  SD_FUZZ_REQUIRE_OK(sd_report_from_json(saved, &reread, &err), &err);
  SD_AUTO(json_t) *saved_again = sd_report_to_json(reread);
  SD_FUZZ_REQUIRE(json_equal(saved, saved_again), "wrong-result",
                  "a report changed when it was saved and read again");
}

SD_FUZZ_TARGET(.summary = "saved reports, with a round trip", .run = run);
