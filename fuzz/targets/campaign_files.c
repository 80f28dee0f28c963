// Links: sd_fuzz
#include "fuzz/campaign/state.h"
#include "fuzz/corpus/lcov.h"
#include "fuzz/job/search.h"
#include "fuzz/support/target.h"
#include "fuzz/triage/explain.h"

static void read_state(const char *text) {
  SD_AUTO(json_t) *json = NULL;
  SD_AUTO_SHARD_STATE state = {0};
  SD_AUTO_SHARD_STATE reread = {0};
  sd_error err;
  if (sd_json_parse(sd_bytes_of(text), &json, &err) != SD_OK) return;
  if (sd_shard_state_from_json(json, &state, &err) != SD_OK) return;
  SD_AUTO(json_t) *saved = sd_shard_state_to_json(&state);
  SD_FUZZ_REQUIRE_OK(sd_shard_state_from_json(saved, &reread, &err), &err);
  SD_FUZZ_REQUIRE(reread.lanes.count == state.lanes.count, "wrong-result",
                  "a saved state lost a lane");
}

static void read_search(const char *text) {
  SD_AUTO(json_t) *json = NULL;
  SD_AUTO_JOB_SEARCH search = {0};
  sd_error err;
  if (sd_json_parse(sd_bytes_of(text), &json, &err) != SD_OK) return;
  if (sd_job_search_from_json(json, &search, &err) != SD_OK) return;
  sd_search_choice choice;
  if (sd_job_search_next(&search, (sd_search_order){~0U, 1, 1}, &choice))
    sd_job_search_note(&search, &choice, SD_TRY_SURVIVED);
  SD_AUTO(sd_report) *report = sd_report_new("fuzz");
  sd_job_search_report(&search, report);
}

static void read_plan(sd_bytes text) {
  SD_AUTO_PLAN_FILE plan = {0};
  SD_AUTO_PLAN_FILE reread = {0};
  SD_AUTO_BUFFER saved = {0};
  SD_AUTO_BUFFER saved_again = {0};
  sd_error err;
  if (sd_plan_file_parse(text, &plan, &err) != SD_OK) return;
  plan.stall_s = plan.timeout_s = 0; // they are written rounded
  sd_plan_file_write(&plan, NULL, &saved);
  SD_FUZZ_REQUIRE_OK(sd_plan_file_parse(sd_buffer_bytes(&saved), &reread, &err), &err);
  sd_plan_file_write(&reread, NULL, &saved_again);
  SD_FUZZ_REQUIRE(strcmp(sd_buffer_text(&saved), sd_buffer_text(&saved_again)) == 0, "wrong-result",
                  "a saved plan reads as another");
}

static void read_tracefile(const char *text) {
  SD_AUTO_LINE_COUNTS files = {0};
  sd_lcov_read(text, &files);
  SD_EACH(file, &files) {
    SD_FUZZ_REQUIRE(file->reached <= file->lines, "wrong-result",
                    "over 100%% of a file is reached");
  }
}

static void read_output(sd_buffer text) {
  static char name[] = "target";
  SD_AUTO(sd_finding) *finding =
      sd_finding_from_output(&(sd_subject){.name = name}, sd_buffer_text(&text));
  SD_FUZZ_REQUIRE(!finding || finding->summary, "wrong-result", "a finding has no summary");
  (void)sd_attempt_signature(&(sd_attempt){.outcome = SD_CRASHED, .output = text});
}

static void run(sd_fuzz_input *input) {
  SD_AUTO_BUFFER text = {0};
  sd_buffer_append(&text, input->data, input->size);
  read_state(sd_buffer_text(&text));
  read_search(sd_buffer_text(&text));
  read_plan(sd_buffer_bytes(&text));
  read_tracefile(sd_buffer_text(&text));
  read_output(text);
}

SD_FUZZ_TARGET(.summary =
                   "a campaign's saved state and plans, a target's output and lcov tracefiles",
               .run = run);
