#include "ci/gate/baseline.h"

#include <signal.h>

#include "testing/test.h"

#define ENTRY "fingerprint: 00000000000000AB, reason: known"

static sd_report *report_of(const char *tool, const char *kind, int wait_status) {
  sd_report *report = sd_report_new(tool);
  sd_report_add(report, sd_finding_new(kind, SD_LEVEL_ERROR, SD_PROVEN))->fingerprint = 0xab;
  sd_report_set_exit(report, wait_status);
  return report;
}

SD_TEST(accepting_excuses_only_what_the_finding_explains) {
  static const struct {
    const char *name, *entry, *tool, *kind;
    int wait_status;
    sd_verdict want;
  } rows[] = {
      {"any check", ENTRY, "hang", "spin", 0, SD_VERDICT_CLEAN},
      {"this check", ENTRY ", check: a", "hang", "spin", 0, SD_VERDICT_CLEAN},
      {"another check", ENTRY ", check: b", "hang", "spin", 0, SD_VERDICT_FINDINGS},
      {"another cause", "fingerprint: 00000000000000ac, reason: r", "hang", "spin", 0,
       SD_VERDICT_FINDINGS},
      {"a crash's exit", ENTRY, "memcheck", "crash", SIGSEGV, SD_VERDICT_CLEAN},
      {"a leak's exit", ENTRY, "leak", "heap-growth", SIGSEGV, SD_VERDICT_FAILED},
      {"a bad read's exit", ENTRY, "memcheck", "memory-error", 1 << 8, SD_VERDICT_FAILED},
  };
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    SD_AUTO_FREE char *text = sd_format("format: 1\naccepted: [{%s}]", rows[i].entry);
    SD_AUTO_BASELINE baseline = {0};
    sd_error err;
    sd_require_ok(sd_baseline_parse("b.yml", sd_bytes_of(text), &baseline, &err), &err);
    SD_AUTO(sd_report) *report = report_of(rows[i].tool, rows[i].kind, rows[i].wait_status);
    sd_baseline_apply(&baseline, "a", report);
    sd_expect_int(sd_report_verdict(report), rows[i].want);
    sd_expect_int(baseline.entries.items[0].matches.count, rows[i].want != SD_VERDICT_FINDINGS);
  }
}

SD_TEST(an_entry_needs_a_fingerprint_and_a_reason) {
  static const char *const rows[][2] = {
      {"{fingerprint: 00000000000000ab}", "b.yml:3: this entry has no 'reason'"},
      {"{fingerprint: 00000000000000ab, reason: ' '}", "b.yml:3: reason is blank"},
      {"{fingerprint: ab, reason: r}", "b.yml:3: 'ab' is not a fingerprint"},
      {"{" ENTRY ", chek: a}", "Did you mean 'check'"},
      {"{" ENTRY ", growth: 5}", "b.yml:3: growth needs either"},
      {"{" ENTRY ", growth: [per_trial]}", "b.yml:3: growth needs either"},
      {"{" ENTRY ", growth: {per_trial: '2,5'}}", "b.yml:3: '2,5' is not a rate"},
      {"{" ENTRY ", growth: {per_trial: 0}}", "b.yml:3: '0' is not a rate"},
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
      {"no entries", "# why\nformat: 2\naccepted:", true, 1},
      {"indented", "format: 2\naccepted:\n      - {" ENTRY ", check: b} # why\n", true, 2},
      {"flush, CRLF", "format: 2\r\naccepted:\r\n- {" ENTRY ", check: b}\r\n", true, 2},
      {"in brackets", "format: 1\naccepted: [{" ENTRY ", check: b}]", false, 2},
  };
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    SD_AUTO_BASELINE baseline = {0};
    SD_AUTO_BASELINE again = {0};
    sd_error err;
    sd_require_ok(sd_baseline_parse("b.yml", sd_bytes_of(rows[i].text), &baseline, &err), &err);
    SD_AUTO(sd_report) *report = report_of("hang", "spin", 0);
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

static sd_finding *add_leak(sd_report *report, uint64_t fingerprint, double per_trial) {
  sd_finding *leak = sd_report_add(report, sd_finding_new("fd-growth", SD_LEVEL_ERROR, SD_LIKELY));
  leak->fingerprint = fingerprint;
  leak->growth = (sd_growth_figure){.per_trial = per_trial, .unit = sd_format("descriptors")};
  return leak;
}

SD_TEST(an_entry_accepts_growth_up_to_twice_its_rate) {
  static const struct {
    const char *name, *growth;
    double rate, second_rate;
    sd_verdict want;
  } rows[] = {
      {"slower", ", growth: {per_trial: 1}", 0.1, 0, SD_VERDICT_CLEAN},
      {"twice", ", growth: {per_trial: 1, unit: descriptors}", 2, 0, SD_VERDICT_CLEAN},
      {"over twice", ", growth: {per_trial: 1}", 2.1, 0, SD_VERDICT_FINDINGS},
      {"over twice, in two processes", ", growth: {per_trial: 1}", 1.5, 1.5, SD_VERDICT_FINDINGS},
      {"another period", ", growth: {per_second: 9}", 1, 0, SD_VERDICT_FINDINGS},
      {"another unit", ", growth: {per_trial: 9, unit: bytes}", 1, 0, SD_VERDICT_FINDINGS},
      {"no rate, as in format 1", "", 1e9, 0, SD_VERDICT_CLEAN},
  };
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    SD_AUTO_FREE char *text = sd_format("format: 2\naccepted: [{" ENTRY "%s}]", rows[i].growth);
    SD_AUTO_BASELINE baseline = {0};
    sd_error err;
    sd_require_ok(sd_baseline_parse("b.yml", sd_bytes_of(text), &baseline, &err), &err);
    SD_AUTO(sd_report) *report = sd_report_new("leak");
    add_leak(report, 0xab, rows[i].rate);
    if (rows[i].second_rate > 0) add_leak(report, 0xab, rows[i].second_rate);
    sd_baseline_apply(&baseline, "a", report);
    sd_expect_int(sd_report_verdict(report), rows[i].want);
    sd_expect_int(baseline.entries.items[0].is_outgrown, rows[i].want == SD_VERDICT_FINDINGS);
  }
}

#define NEW_ENTRY(digits, rate)                                                                    \
  "  - fingerprint: \"00000000000000" digits "\"\n    check: a\n    summary: \"fd-growth: \"\n"    \
  "    growth: {per_trial: " rate ", unit: descriptors}\n    reason: known\n"
#define OTHER_ENTRY "  # second\n  - {fingerprint: 00000000000000ff, reason: other}\n"

SD_TEST(narrowing_replaces_an_entry_where_it_stands) {
  SD_AUTO_BASELINE baseline = {0};
  sd_error err;
  const char *text = "accepted:\n  # first\n  - fingerprint: 00000000000000ab\n"
                     "    reason: known\n" OTHER_ENTRY "format: 1 # old\n";
  sd_require_ok(sd_baseline_parse("b.yml", sd_bytes_of(text), &baseline, &err), &err);
  SD_AUTO(sd_report) *report = sd_report_new("leak");
  sd_finding_add_former_fingerprint(add_leak(report, 1, 0.5), 0xab);
  sd_finding_add_former_fingerprint(add_leak(report, 2, 3), 0xab);
  sd_baseline_apply(&baseline, "a", report);
  sd_expect_int(sd_report_verdict(report), SD_VERDICT_CLEAN);
  sd_expect(sd_baseline_is_broad(&baseline.entries.items[0]));
  sd_baseline_narrow(&baseline, 0);
  SD_AUTO_BUFFER out = {0};
  sd_expect(sd_baseline_write(&baseline, &out));
  sd_expect_text(sd_buffer_text(&out), "accepted:\n  # first\n" NEW_ENTRY("01", "0.5")
                                           NEW_ENTRY("02", "3") OTHER_ENTRY "format: 2 # old\n");
}

SD_TEST(accepting_raises_an_outgrown_rate_and_refuses_what_is_indistinct) {
  SD_AUTO_BASELINE baseline = {0};
  sd_error err;
  const char *text = "format: 2\naccepted:\n" NEW_ENTRY("01", "1") OTHER_ENTRY;
  sd_require_ok(sd_baseline_parse("b.yml", sd_bytes_of(text), &baseline, &err), &err);
  SD_AUTO(sd_report) *report = sd_report_new("leak");
  add_leak(report, 1, 5);
  add_leak(report, 2, 5)->indistinct = true;
  sd_expect_int(sd_baseline_accept(&baseline, "a", report, "known"), 1);
  SD_AUTO_BUFFER out = {0};
  sd_expect(sd_baseline_write(&baseline, &out));
  sd_expect_text(sd_buffer_text(&out), "format: 2\naccepted:\n" NEW_ENTRY("01", "5") OTHER_ENTRY);
}

SD_TEST(a_new_rate_is_saved_where_lines_cannot_be_edited) {
  SD_AUTO_BASELINE baseline = {0};
  sd_error err;
  const char *text = "# Lines end in CR.\rformat: 2\raccepted:\r"
                     "  - {" ENTRY ", check: a, growth: {per_trial: 1}}\r";
  sd_require_ok(sd_baseline_parse("b.yml", sd_bytes_of(text), &baseline, &err), &err);
  SD_AUTO(sd_report) *report = sd_report_new("leak");
  add_leak(report, 0xab, 5);
  sd_baseline_accept(&baseline, "a", report, "known");
  SD_AUTO_BUFFER out = {0};
  sd_expect(!sd_baseline_write(&baseline, &out));
  sd_expect_contains(sd_buffer_text(&out), NEW_ENTRY("ab", "5"));
}
