// `fuzz coverage`: replays inputs on builds with clang's source coverage, and asks llvm-cov.
#include <inttypes.h>

#include "base/install.h"
#include "fuzz/campaign/folder.h"
#include "fuzz/corpus/files.h"
#include "fuzz/corpus/lcov.h"
#include "fuzz/engine/process.h"
#include "fuzz/fuzz.h"
#include "process/scratch.h"

enum { INPUTS_PER_RUN = 500, TRACEFILE_BYTES_MAX = 1 << 30 };

typedef struct measuring {
  char profdata[PATH_MAX], cov[PATH_MAX], scratch[PATH_MAX];
  sd_strings shards, programs;
  size_t input_count;
  bool has_own_program;
  sd_report *report;
} measuring;

static void measuring_free(measuring *self) {
  sd_strings_free(&self->shards);
  sd_strings_free(&self->programs);
}

static sd_status find_tool(const char *name, char out[PATH_MAX], sd_error *err) {
  SD_AUTO_FREE char *matching = sd_format("%s-14", name);
  if (sd_find_program(matching, out, err) == SD_OK || sd_find_program(name, out, err) == SD_OK)
    return SD_OK;
  return sd_fail(err, SD_ABSENT, "%s is not on PATH\n  Install the package llvm", name);
}

static sd_status replay(measuring *self, const char *program, const sd_strings *inputs,
                        sd_error *err) {
  const sd_conditions conditions = {.memory_mb_max = SD_USUAL_MEMORY_MB};
  SD_AUTO_STRINGS env = {0};
  sd_fuzz_environment(&conditions, SD_PURPOSE_COMPARE, &env);
  sd_strings_add(&env, "LLVM_PROFILE_FILE=%s/%%m.profraw", self->scratch);
  for (size_t first = 0; first < inputs->count; first += INPUTS_PER_RUN) {
    SD_AUTO_STRINGS argv = {0};
    sd_strings_add(&argv, "%s", program);
    for (size_t i = first; i < inputs->count && i < first + INPUTS_PER_RUN; i++)
      sd_strings_add(&argv, "%s", inputs->items[i]);
    sd_spawn_options options = {.argv = sd_strings_argv(&argv), .env = sd_strings_argv(&env)};
    sd_status status = sd_fuzz_run_to_end(options, conditions.memory_mb_max, err);
    if (status != SD_FAILED) SD_TRY(status);
    else sd_strings_add(&self->report->unseen, "some inputs are not counted: %s", err->message);
  }
  return SD_OK;
}

static sd_status measure_subject(measuring *self, const sd_subject *subject, sd_error *err) {
  char installed[PATH_MAX];
  const char *program = subject->programs[sd_subject_engine(subject)];
  SD_AUTO_STRINGS inputs = {0};
  self->has_own_program |= !subject->is_installed;
  if (subject->is_installed) {
    SD_AUTO_FREE char *part = sd_format("libexec/shakedown/fuzz/coverage/%s", subject->name);
    SD_TRY(sd_install_path(part, installed, err));
    program = installed;
    sd_list_inputs(subject->corpora, &inputs);
  }
  SD_EACH(shard, &self->shards) {
    SD_AUTO_FREE char *corpus = sd_shard_corpus(*shard, subject->name);
    sd_list_files(corpus, &inputs);
  }
  if (!inputs.count)
    return sd_fail(err, SD_INVALID,
                   "there are no inputs for %s\n  Give the --dir of a campaign "
                   "on a program of that name",
                   subject->name);
  self->input_count += inputs.count;
  sd_strings_add(&self->programs, "%s", program);
  return replay(self, program, &inputs, err);
}

static sd_status merge_profiles(const measuring *self, const char *merged, sd_error *err) {
  SD_AUTO_STRINGS argv = {0};
  sd_strings_add_all(&argv,
                     (const char *[]){self->profdata, "merge", "-sparse", "-o", merged, NULL});
  size_t before = argv.count;
  sd_list_files(self->scratch, &argv);
  if (argv.count == before)
    return sd_fail(err, SD_INVALID,
                   "no profile was written\n  Build the program with "
                   "-fprofile-instr-generate -fcoverage-mapping");
  return sd_fuzz_run_to_end((sd_spawn_options){.argv = sd_strings_argv(&argv)}, SD_USUAL_MEMORY_MB,
                            err);
}

static sd_status export_tracefile(const measuring *self, sd_buffer *out, sd_error *err) {
  SD_AUTO_FREE char *merged = sd_format("%s/merged", self->scratch);
  SD_TRY(merge_profiles(self, merged, err));
  SD_AUTO_STRINGS argv = {0};
  sd_strings_add_all(&argv, (const char *[]){self->cov, "export", "-format=lcov", "-skip-functions",
                                             "-instr-profile", merged, NULL});
  if (!self->has_own_program)
    sd_strings_add(&argv,
                   "-ignore-filename-regex=(^|/)(fuzz/(targets|support)|tests|usr/include)/");
  SD_EACH(program, &self->programs) {
    sd_strings_add(&argv, "%s%s", program == self->programs.items ? "" : "-object=", *program);
  }
  SD_AUTO_FREE char *path = sd_format("%s/tracefile", self->scratch);
  return sd_fuzz_run_into((sd_spawn_options){.argv = sd_strings_argv(&argv)}, path,
                          TRACEFILE_BYTES_MAX, out, err);
}

static void add_row(sd_table *table, const sd_file_lines *counted) {
  SD_AUTO_STRINGS cells = {0};
  sd_strings_add(&cells, "%s", counted->path);
  sd_strings_add(&cells, "%" PRId64, counted->lines);
  sd_strings_add(&cells, "%" PRId64, counted->reached);
  sd_strings_add(&cells, "%.1f%%", 100.0 * (double)counted->reached / (double)counted->lines);
  sd_table_add_row(table, sd_strings_argv(&cells));
}

static void add_to_folder(sd_line_counts *folders, const sd_file_lines *file) {
  SD_AUTO_FREE char *path =
      sd_format("%.*s", (int)(sd_base_name(file->path) - file->path), file->path);
  sd_file_lines *folder = NULL;
  SD_EACH(known, folders) {
    if (strcmp(known->path, path) == 0) folder = known;
  }
  if (!folder) *(folder = SD_PUSH(folders)) = (sd_file_lines){.path = SD_MOVE(path)};
  folder->lines += file->lines;
  folder->reached += file->reached;
}

static void report_lines(const sd_line_counts *files, sd_report *report) {
  SD_AUTO_LINE_COUNTS folders = {0};
  json_t *listed = sd_json_set(report->details, "files", json_array());
  sd_table *table = sd_report_add_table(
      report, "Lines by file", (const char *[]){"file", "lines", "reached", "share", NULL});
  SD_EACH(file, files) {
    if (!file->lines) continue;
    add_row(table, file);
    add_to_folder(&folders, file);
    json_t *json = sd_json_append(listed, json_object());
    sd_json_set_text(json, "path", file->path);
    sd_json_set_integer(json, "lines", file->lines);
    sd_json_set_integer(json, "reached", file->reached);
  }
  table = sd_report_add_table(report, "Lines by folder",
                              (const char *[]){"folder", "lines", "reached", "share", NULL});
  SD_EACH(folder, &folders) add_row(table, folder);
}

sd_status sd_fuzz_coverage(const char *path, const char *const *targets, const char *lcov_path,
                           sd_report *report, sd_error *err) {
  SD_CLEANUP(measuring_free) measuring self = {.report = report};
  SD_AUTO_CAMPAIGN_FOLDER folder = {0};
  SD_AUTO_SUBJECTS subjects = {0};
  if (path) SD_TRY(sd_campaign_folder_open(path, &folder, err));
  if (path) sd_campaign_list_shards(&folder, &self.shards);
  if (lcov_path) SD_TRY(sd_check_writable(lcov_path, err));
  SD_TRY(sd_fuzz_prepare_processes(err));
  SD_TRY(sd_subjects_choose(targets, NULL, &subjects, err));
  SD_TRY(find_tool("llvm-profdata", self.profdata, err));
  SD_TRY(find_tool("llvm-cov", self.cov, err));
  SD_TRY(sd_scratch_dir("coverage", self.scratch, err));
  SD_EACH(subject, &subjects) SD_TRY(measure_subject(&self, subject, err));

  SD_AUTO_BUFFER tracefile = {0};
  SD_TRY(export_tracefile(&self, &tracefile, err));
  SD_AUTO_LINE_COUNTS files = {0};
  sd_lcov_read(sd_buffer_text(&tracefile), &files);
  report_lines(&files, report);
  report->summary = sd_format("the lines that %zu inputs reach", self.input_count);
  return lcov_path ? sd_write_file(lcov_path, sd_buffer_bytes(&tracefile), err) : SD_OK;
}
