#include "report/report.h"

#include "testing/test.h"

static uint64_t fingerprint_of(const sd_frame *first, const sd_frame *second) {
  SD_AUTO(sd_finding) *finding = sd_finding_new("lock-cycle", SD_LEVEL_ERROR, SD_PROVEN);
  const sd_frame *frames[] = {first, second};
  for (size_t i = 0; i < SD_COUNT(frames); i++) {
    SD_AUTO_STACK stack = {0};
    sd_frame library = {.function = (char *)(i ? "lock" : "wait"),
                        .module = (char *)"/lib/libc.so.6"};
    sd_stack_add_frame(&stack, &library);
    sd_stack_add_frame(&stack, frames[i]);
    sd_fingerprint_add_stack(finding, &stack, 2);
  }
  return finding->fingerprint;
}

SD_TEST(a_fingerprint_depends_on_the_cause_alone) {
  sd_frame put = {.function = (char *)"put", .line = 1}, get = {.function = (char *)"get"};
  sd_frame put_rebuilt = {.function = (char *)"put.isra.0", .line = 9};
  sd_expect(fingerprint_of(&put, &get) == fingerprint_of(&get, &put_rebuilt));
  sd_expect(fingerprint_of(&put, &get) != fingerprint_of(&put, &put));
}

SD_TEST(offsets_count_only_while_nothing_has_a_name) {
  sd_frame put = {.function = (char *)"put"};
  sd_frame here = {.module = (char *)"/a/tuner", .offset = 1}, there = here;
  there.offset = 2;
  sd_expect(fingerprint_of(&here, &here) != fingerprint_of(&here, &there));
  sd_expect(fingerprint_of(&here, &there) == fingerprint_of(&there, &here));
  sd_expect(fingerprint_of(&here, &put) == fingerprint_of(&put, &there));
}

SD_TEST(what_was_not_seen_is_never_clean) {
  SD_AUTO(sd_report) *report = sd_report_new("hang");
  sd_report_add(report, sd_finding_new("stall", SD_LEVEL_WARNING, SD_LIKELY));
  sd_expect_int(sd_report_verdict(report), 0);
  sd_report_set_exit(report, 1 << 8);
  sd_expect_int(sd_report_verdict(report), 4);
  sd_strings_add(&report->unseen, "denied");
  sd_expect_int(sd_report_verdict(report), 3);
  sd_report_add(report, sd_finding_new("spin", SD_LEVEL_ERROR, SD_LIKELY));
  sd_expect_int(sd_report_verdict(report), 1);
}

SD_TEST(a_report_comes_back_whole_from_json) {
  SD_AUTO(sd_report) *report = sd_report_new("leak");
  sd_finding *finding =
      sd_report_add(report, sd_finding_new("fd-growth", SD_LEVEL_ERROR, SD_LIKELY));
  sd_set_text(&finding->summary, "not UTF-8: \xff");
  finding->culprit_pid = 7;
  SD_AUTO_STACK stack = {.pid = 7, .tid = 8};
  sd_stack_add_frame(&stack, &(sd_frame){.function = (char *)"f", .line = 3, .python = true});
  sd_finding_add_stack(finding, &stack, "opened here");
  finding->input = sd_copy_text("file");
  sd_json_set_integer(report->details, "trials", 60);
  sd_table_add_row(sd_report_add_table(report, "t", (const char *[]){"a", NULL}),
                   (const char *[]){"1", NULL});

  SD_AUTO(json_t) *saved = sd_report_to_json(report);
  SD_AUTO(sd_report) *loaded = NULL;
  sd_error err;
  sd_require_ok(sd_report_from_json(saved, &loaded, &err), &err);
  SD_AUTO(json_t) *saved_again = sd_report_to_json(loaded);
  sd_expect(json_equal(saved, saved_again));
  sd_expect_int(sd_json_integer(loaded->details, "trials"), 60);
  sd_require(loaded->findings.count == 1);
  sd_expect_text(loaded->findings.items[0]->summary, "not UTF-8: \\xff");
}

SD_TEST(refuses_what_is_not_a_report) {
  static const char *const rows[][2] = {
      {"[]", "no \"format\""},
      {"{\"format\": 2}", "newer shakedown"},
      {"{\"format\": 1, \"tool\": \"hang\", \"findings\": [{}]}", "finding 1"},
      {"{\"format\": 1, \"tool\": \"hang\", \"findings\": [], \"verdict\": \"findings\"}",
       "its contents say 'clean'"}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    SD_AUTO(json_t) *json = NULL;
    SD_AUTO(sd_report) *report = NULL;
    sd_error err;
    sd_require_ok(sd_json_parse(sd_bytes_of(rows[i][0]), &json, &err), &err);
    if (sd_expect_status(sd_report_from_json(json, &report, &err), SD_INVALID))
      sd_expect_contains(err.message, rows[i][1]);
  }
}
