// Links: sd_fuzz
#include "fuzz/campaign/state.h"
#include "fuzz/corpus/lcov.h"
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
  read_tracefile(sd_buffer_text(&text));
  read_output(text);
}

SD_FUZZ_TARGET(.summary = "a campaign's saved state, a target's output and lcov tracefiles",
               .run = run);
