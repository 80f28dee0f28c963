// Links: sd_hang
#include "fuzz/support/target.h"
#include "hang/explain/explain.h"
#include "hang/snapshot/saved.h"

static void diagnose(const sd_snapshot *snapshot) {
  SD_AUTO_DIAGNOSIS diagnosis = sd_diagnosis_begin(snapshot, 2);
  static const sd_assumption assumptions[] = {SD_ASSUME_NO_OUTSIDER, SD_ASSUME_NO_TIMEOUT,
                                              SD_ASSUME_NO_TIMER, SD_ASSUME_TIME_IS_UP};
  for (size_t i = 0; i < SD_COUNT(assumptions); i++) {
    sd_assumption assumption = assumptions[i];
    SD_AUTO(sd_report) *report = sd_report_new("hang");
    sd_diagnose(&diagnosis, assumption);
    sd_explain_causes(&diagnosis, SD_LEVEL_ERROR, report);
    SD_EACH(cause, &diagnosis.causes) {
      SD_EACH(step, &cause->chain) {
        SD_FUZZ_REQUIRE(cause->certainty == SD_SUSPECTED ||
                            step->node->thread->activity != SD_RUNNING,
                        "wrong-result", "a running thread is said to be hung");
      }
    }
  }
  SD_FUZZ_REQUIRE(diagnosis.causes.count > 0, "wrong-result", "time ran out with nothing to say");
}

static void run(sd_fuzz_input *input) {
  SD_AUTO(json_t) *json = NULL;
  SD_AUTO_SNAPSHOT snapshot = {0};
  sd_error err;
  if (sd_json_parse(sd_fuzz_rest(input), &json, &err) != SD_OK) return;
  if (sd_snapshot_from_json(json, &snapshot, &err) != SD_OK) return;
  diagnose(&snapshot);

  SD_AUTO(json_t) *saved = sd_snapshot_to_json(&snapshot);
  SD_AUTO_SNAPSHOT reread = {0};
  SD_FUZZ_REQUIRE_OK(sd_snapshot_from_json(saved, &reread, &err), &err);
}

SD_FUZZ_TARGET(.summary = "saved hang snapshots, read, diagnosed and explained",
               .input_bytes_max = 16384, .run = run);
