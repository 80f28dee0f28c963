#include "ci/gate/baseline.h"

#include "testing/test.h"

#define ENTRY "fingerprint: 00000000000000AB, reason: known"

static sd_report *report_of(const char *tool, const char *kind, const char *failure) {
  sd_report *report = sd_report_new(tool);
  sd_report_add(report, sd_finding_new(kind, SD_LEVEL_ERROR, SD_PROVEN))->fingerprint = 0xab;
  report->failure = sd_copy_text(failure);
  return report;
}

SD_TEST(accepting_excuses_only_what_the_finding_explains) {
  static const struct {
    const char *name, *entry, *tool, *kind, *failure;
    sd_verdict want;
  } rows[] = {
      {"any check", ENTRY, "hang", "spin", NULL, SD_VERDICT_CLEAN},
      {"this check", ENTRY ", check: a", "hang", "spin", NULL, SD_VERDICT_CLEAN},
      {"another check", ENTRY ", check: b", "hang", "spin", NULL, SD_VERDICT_FINDINGS},
      {"another cause", "fingerprint: 00000000000000ac, reason: r", "hang", "spin", NULL,
       SD_VERDICT_FINDINGS},
      {"a crash's exit", ENTRY, "memcheck", "crash", "was killed by SIGSEGV", SD_VERDICT_CLEAN},
      {"a leak's exit", ENTRY, "leak", "heap-growth", "was killed by SIGSEGV", SD_VERDICT_FAILED},
      {"a bad read's exit", ENTRY, "memcheck", "memory-error", "exited with status 1",
       SD_VERDICT_FAILED},
  };
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    SD_AUTO_FREE char *text = sd_format("format: 1\naccepted: [{%s}]", rows[i].entry);
    SD_AUTO_BASELINE baseline = {0};
    sd_error err;
    sd_require_ok(sd_baseline_parse("b.yml", sd_bytes_of(text), &baseline, &err), &err);
    SD_AUTO(sd_report) *report = report_of(rows[i].tool, rows[i].kind, rows[i].failure);
    sd_baseline_apply(&baseline, "a", report);
    sd_expect_int(sd_report_verdict(report), rows[i].want);
    sd_expect_int(baseline.entries.items[0].matched, rows[i].want != SD_VERDICT_FINDINGS);
  }
}

SD_TEST(an_entry_needs_a_fingerprint_and_a_reason) {
  static const char *const rows[][2] = {
      {"{fingerprint: 00000000000000ab}", "b.yml:3: this entry has no 'reason'"},
      {"{fingerprint: 00000000000000ab, reason: ' '}", "b.yml:3: reason is blank"},
      {"{fingerprint: ab, reason: r}", "b.yml:3: 'ab' is not a fingerprint"},
      {"{" ENTRY ", chek: a}", "Did you mean 'check'"},
      {"00000000000000ab", "must be a mapping"},
  };
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i][0]);
    SD_AUTO_FREE char *text = sd_format("format: 1\naccepted:\n  - %s", rows[i][0]);
    SD_AUTO_BASELINE baseline = {0};
    sd_error err;
    if (sd_expect_status(sd_baseline_parse("b.yml", sd_bytes_of(text), &baseline, &err),
                         SD_INVALID))
      sd_expect_contains(err.message, rows[i][1]);
  }
}

SD_TEST(adding_keeps_the_file_as_it_was_where_it_can) {
  static const struct {
    const char *name, *text;
    bool kept;
    size_t count;
  } rows[] = {
      {"new", "", true, 1},
      {"no entries", "# why\nformat: 1\naccepted:", true, 1},
      {"indented", "format: 1\naccepted:\n      - {" ENTRY ", check: b} # why\n", true, 2},
      {"flush, CRLF", "format: 1\r\naccepted:\r\n- {" ENTRY ", check: b}\r\n", true, 2},
      {"in brackets", "format: 1\naccepted: [{" ENTRY ", check: b}]", false, 2},
      {"not last", "accepted:\n  - {" ENTRY ", check: b}\nformat: 1\n", false, 2},
  };
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    SD_AUTO_BASELINE baseline = {0};
    SD_AUTO_BASELINE again = {0};
    sd_error err;
    sd_require_ok(sd_baseline_parse("b.yml", sd_bytes_of(rows[i].text), &baseline, &err), &err);
    SD_AUTO(sd_report) *report = report_of("hang", "spin", NULL);
    sd_baseline_accept(&baseline, "a", report, "see: #4");
    sd_baseline_accept(&baseline, "a", report, "a second time");
    SD_AUTO_BUFFER text = {0};
    sd_expect_int(sd_baseline_write(&baseline, &text), rows[i].kept);
    if (rows[i].kept) sd_expect_contains(sd_buffer_text(&text), rows[i].text);
    sd_require_ok(sd_baseline_parse("b.yml", sd_buffer_bytes(&text), &again, &err), &err);
    sd_require(again.entries.count == rows[i].count);
    sd_expect_text(again.entries.items[rows[i].count - 1].reason, "see: #4");
  }
}
