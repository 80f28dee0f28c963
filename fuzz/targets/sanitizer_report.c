// Links: sd_leak
#include "fuzz/support/target.h"
#include "leak/memcheck/sanitizer.h"

static void run(sd_fuzz_input *input) {
  sd_bytes text = sd_fuzz_rest(input);
  SD_AUTO(sd_report) *whole = sd_report_new("memcheck");
  size_t reports = sd_sanitizer_read(text, whole);
  SD_FUZZ_REQUIRE(whole->findings.count <= reports, "wrong-result", "more findings than reports");

  SD_AUTO(sd_report) *pieces = sd_report_new("memcheck");
  sd_sanitizer_reader *reader = sd_sanitizer_reader_new(pieces);
  for (sd_fuzz_input rest = {text.data, text.size}; rest.size;)
    sd_sanitizer_reader_feed(reader, sd_fuzz_take(&rest, 1 + *rest.data % 16));
  sd_sanitizer_reader_finish(reader);
  SD_AUTO(json_t) *first = sd_report_to_json(whole);
  SD_AUTO(json_t) *second = sd_report_to_json(pieces);
  SD_FUZZ_REQUIRE(json_equal(first, second), "wrong-result",
                  "the findings depend on how the text was divided");

  sd_sanitizer_read(text, pieces);
  SD_FUZZ_REQUIRE(pieces->findings.count == whole->findings.count, "wrong-result",
                  "the same reports made new findings");
}

SD_FUZZ_TARGET(.summary = "sanitizer reports, whole, in pieces and repeated", .run = run);
