// Links: sd_leak
#include "leak/memcheck/valgrind_xml.h"

#include "fuzz/support/target.h"

static void run(sd_fuzz_input *input) {
  sd_bytes xml = sd_fuzz_rest(input);
  SD_AUTO(sd_report) *report = sd_report_new("memcheck");
  free(sd_valgrind_read(xml, report).program);
  size_t findings = report->findings.count;
  free(sd_valgrind_read(xml, report).program);
  SD_FUZZ_REQUIRE(report->findings.count == findings, "wrong-result",
                  "the same errors made new findings");

  SD_AUTO(json_t) *saved = sd_report_to_json(report);
  SD_AUTO(sd_report) *reread = NULL;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(sd_report_from_json(saved, &reread, &err), &err);
}

SD_FUZZ_TARGET(.summary = "Valgrind's XML, cut off or damaged", .input_bytes_max = 8192,
               .run = run);
