// `fuzz repro` and `fuzz keep`: what a user does with the file of a find.
#include <inttypes.h>

#include "fuzz/corpus/files.h"
#include "fuzz/engine/engine.h"
#include "fuzz/fuzz.h"
#include "fuzz/triage/finds.h"

// How often an input is tried whose record says that it does not fail every time.
enum { FLAKY_TRIES = 20 };

// A file, and what is known of where it came from.
typedef struct origin {
  char *path; // absolute
  sd_buffer input;
  sd_finding *record; // or NULL
  sd_subjects subjects;
} origin;

static void origin_free(origin *self) {
  free(self->path);
  sd_buffer_free(&self->input);
  sd_finding_free(self->record);
  sd_subjects_free(&self->subjects);
}

// As in TARGET.input, corpus/TARGET/FILE and TARGET/regressions/FILE.
static bool path_names(const char *path, const char *target) {
  const char *name = sd_base_name(path);
  if (strncmp(name, target, strlen(target)) == 0 && name[strlen(target)] == '.') return true;
  static const char *const around[][2] = {
      {"/corpus", ""}, {"", "seeds/"}, {"", "grown/"}, {"", "regressions/"}};
  for (size_t i = 0; i < SD_COUNT(around); i++) {
    SD_AUTO_FREE char *part = sd_format("%s/%s/%s", around[i][0], target, around[i][1]);
    if (strstr(path, part)) return true;
  }
  return false;
}

static sd_status choose_by_path(origin *self, const char *engine, sd_error *err) {
  SD_TRY(sd_subjects_choose(NULL, engine, &self->subjects, err));
  SD_EACH(subject, &self->subjects) {
    if (!path_names(self->path, subject->name)) continue;
    SD_AUTO_FREE char *name = sd_copy_text(subject->name);
    sd_subjects_free(&self->subjects);
    return sd_subjects_choose((const char *[]){name, NULL}, engine, &self->subjects, err);
  }
  // An input of a program of the user's own would pass every installed target, and look fixed.
  const char *name = sd_base_name(self->path), *ending = strrchr(name, '.');
  if (!ending || strcmp(ending, ".input") != 0) return SD_OK;
  return sd_fail(err, SD_INVALID,
                 "%s is for no installed target, and its find.json is not beside it\n  Name its "
                 "program with --target PATH",
                 name);
}

static sd_status trace_origin(const char *path, const char *target, const char *engine,
                              origin *self, sd_error *err) {
  sd_error cause;
  if (sd_read_file(path, SD_FUZZ_INPUT_BYTES_MAX, &self->input, &cause) != SD_OK)
    return sd_fail(err, SD_INVALID, "%s\n  Give the \"input\" file of a find", cause.message);
  self->path = realpath(path, NULL);
  if (!self->path) return sd_fail_errno(err, "cannot find %s", path);
  SD_AUTO_FREE char *folder =
      sd_format("%.*s", (int)(sd_base_name(self->path) - self->path), self->path);
  sd_status status = sd_find_load(folder, &self->record, err);
  if (status != SD_OK && status != SD_NOT_FOUND && !target) return status;
  if (!target && self->record) target = sd_json_text(self->record->details, "program");
  if (!target && self->record) target = sd_json_text(self->record->details, "target");
  if (!target) return choose_by_path(self, engine, err);
  return sd_subjects_choose((const char *[]){target, NULL}, engine, &self->subjects, err);
}

static sd_status try_subject(const origin *self, const sd_subject *subject,
                             const sd_conditions *conditions, sd_report *report, sd_error *err) {
  const json_t *details = self->record ? self->record->details : NULL;
  sd_engine_id engine = sd_engine_named(sd_json_text(details, "engine"));
  if (engine == SD_ENGINE_COUNT || !subject->programs[engine]) engine = sd_subject_engine(subject);
  const json_t *reruns = json_object_get(details, "reruns");
  int tries = sd_json_integer(reruns, "failed") < sd_json_integer(reruns, "of") ? FLAKY_TRIES : 1;
  sd_run_setup setup = {subject, engine, conditions};
  SD_AUTO_EXPLANATION explained = {0};
  while (!explained.finding && tries-- > 0) SD_TRY(sd_explain(&setup, self->path, &explained, err));
  if (!explained.finding) return SD_OK;
  sd_finding_set_input(explained.finding, &setup, self->path, sd_buffer_bytes(&self->input));
  // Without a record beside the file, only the command can say which program it is for.
  if (!self->record && !subject->is_installed) {
    sd_finding *finding = explained.finding;
    json_t *options = json_object_get(finding->details, "repro_options");
    sd_json_append(options, sd_json_string("--target"));
    sd_json_append(options, sd_json_string(subject->programs[engine]));
    sd_finding_move_input(finding, self->path);
  }
  if (!sd_report_find(report, explained.finding->fingerprint))
    sd_report_add(report, SD_MOVE(explained.finding));
  return SD_OK;
}

sd_status sd_fuzz_repro(const char *path, const char *target, const char *engine,
                        const sd_conditions *conditions, sd_report *report, sd_error *err) {
  SD_CLEANUP(origin_free) origin self = {0};
  SD_TRY(sd_fuzz_prepare_processes(err));
  SD_TRY(trace_origin(path, target, engine, &self, err));
  SD_TRY(sd_conditions_check(conditions, &self.subjects, err));
  bool is_one = self.subjects.count == 1;
  report->summary =
      sd_format("%s on %s", path, is_one ? self.subjects.items->name : "every installed target");
  if (!is_one) sd_strings_add(&report->notes, "nothing says what target it is for; --target does");
  SD_EACH(subject, &self.subjects) SD_TRY(try_subject(&self, subject, conditions, report, err));
  return SD_OK;
}

sd_status sd_fuzz_keep(const char *path, const char *target, const char *corpora, const char *name,
                       sd_report *report, sd_error *err) {
  SD_CLEANUP(origin_free) origin self = {0};
  SD_TRY(trace_origin(path, target, NULL, &self, err));
  if (self.subjects.count != 1)
    return sd_fail(err, SD_INVALID, "nothing says what target %s is for\n  Give --target", path);
  if (access(corpora, W_OK) != 0)
    return sd_fail(err, SD_INVALID,
                   "%s is not a folder that you can write to\n  Run this at the "
                   "root of the checkout, or give --into",
                   corpora);
  if (name && (!*name || *name == '.' || strchr(name, '/')))
    return sd_fail(err, SD_INVALID, "--name must be a plain file name");
  sd_bytes input = sd_buffer_bytes(&self.input);
  SD_AUTO_FREE char *folder = sd_format("%s/%s/regressions", corpora, self.subjects.items->name);
  SD_AUTO_FREE char *kept =
      name ? sd_format("%s/%s", folder, name)
           : sd_format("%s/%s-%016" PRIx64, folder, self.record ? self.record->kind : "input",
                       sd_hash(SD_HASH_START, input));
  if (name && access(kept, F_OK) == 0)
    return sd_fail(err, SD_INVALID, "%s is there already\n  Give another --name", kept);
  SD_TRY(sd_make_dirs(folder, err));
  SD_TRY(sd_write_file(kept, input, err));
  report->summary = sd_format("kept as %s", kept);
  sd_json_set_text(report->details, "kept", kept);
  return SD_OK;
}
