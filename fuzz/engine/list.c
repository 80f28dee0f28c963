// `fuzz list`.
#include "fuzz/engine/engine.h"
#include "fuzz/fuzz.h"

static json_t *subject_to_json(const sd_subject *subject) {
  json_t *json = sd_must(json_object());
  sd_json_set_text(json, "name", subject->name);
  sd_json_set_text(json, "style", subject->is_sequence ? "sequence" : "format");
  sd_json_set_text(json, "summary", subject->summary);
  sd_json_set(json, "uses_device", json_boolean(subject->uses_device));
  sd_json_set_integer(json, "input_bytes_max", (int64_t)subject->input_bytes_max);
  sd_json_set_text(json, "corpora", subject->corpora);
  json_t *programs = sd_json_set(json, "programs", json_object());
  for (int engine = 0; engine < SD_ENGINE_COUNT; engine++)
    sd_json_set_text(programs, sd_engines[engine]->name, subject->programs[engine]);
  return json;
}

sd_status sd_fuzz_list(FILE *to, sd_report *report, sd_error *err) {
  SD_AUTO_SUBJECTS subjects = {0};
  SD_TRY(sd_fuzz_prepare_processes(err));
  SD_TRY(sd_subjects_choose(NULL, NULL, &subjects, err));
  json_t *targets = sd_json_set(report->details, "targets", json_array());
  SD_EACH(subject, &subjects) {
    const json_t *json = sd_json_append(targets, subject_to_json(subject));
    fprintf(to, "%-17s %-8s  %s\n", subject->name, sd_json_text(json, "style"), subject->summary);
  }
  return SD_OK;
}
