#include "watch/subcommand.h"

#include <fcntl.h>

#include "base/install.h"
#include "process/scratch.h"

struct sd_subcommand {
  sd_job *job;
  char *tool;
  char *folder;
  char *report_path;
  int output_fd;
};

static void add_words(sd_strings *argv, const char *const *words, const char *report_path) {
  for (; *words && strcmp(*words, "--") != 0; words++) sd_strings_add(argv, "%s", *words);
  sd_strings_add(argv, "--json=%s", report_path);
  sd_strings_add_all(argv, words);
}

sd_status sd_subcommand_start(const char *const *words, const char *directory,
                              const char *const *env, sd_subcommand **out, sd_error *err) {
  *out = NULL;
  char program[PATH_MAX], folder[PATH_MAX];
  SD_TRY(sd_install_path("bin/shakedown", program, err));
  SD_TRY(sd_scratch_dir("run", folder, err));
  SD_AUTO(sd_subcommand) *self = sd_alloc(1, sizeof *self);
  self->tool = sd_copy_text(words[0]);
  self->folder = sd_copy_text(folder);
  self->report_path = sd_format("%s/report.json", folder);
  SD_AUTO_FREE char *output_path = sd_format("%s/output", folder);
  self->output_fd = open(output_path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (self->output_fd < 0) return sd_fail_errno(err, "cannot write %s", output_path);
  SD_AUTO_FREE char *temp_dir = sd_format("%s/tmp", folder);
  SD_TRY(sd_make_dirs(temp_dir, err));
  SD_AUTO_STRINGS settings = {0};
  sd_strings_add(&settings, "TMPDIR=%s", temp_dir);
  sd_strings_add_all(&settings, env);

  SD_AUTO_STRINGS argv = {0};
  sd_strings_add(&argv, "%s", program);
  add_words(&argv, words, self->report_path);
  sd_spawn_options options = {.argv = sd_strings_argv(&argv),
                              .env = sd_strings_argv(&settings),
                              .directory = directory,
                              .stdin_fd = SD_FD_NULL,
                              .stdout_fd = self->output_fd,
                              .stderr_fd = self->output_fd,
                              .own_group = true};
  SD_TRY(
      sd_job_start_with(&options, (sd_job_settings){.grace_s = SD_JOB_GRACE_S}, &self->job, err));
  *out = SD_MOVE(self);
  return SD_OK;
}

void sd_subcommand_free(sd_subcommand *subcommand) {
  if (!subcommand) return;
  sd_job_free(subcommand->job);
  sd_close(&subcommand->output_fd);
  sd_remove_tree(subcommand->folder);
  free(subcommand->tool);
  free(subcommand->folder);
  free(subcommand->report_path);
  free(subcommand);
}

sd_job *sd_subcommand_job(sd_subcommand *subcommand) { return subcommand->job; }

void sd_subcommand_output(const sd_subcommand *subcommand, size_t size_max, sd_buffer *out) {
  off_t end = lseek(subcommand->output_fd, 0, SEEK_END);
  if (end <= 0) return;
  size_t size = (size_t)end < size_max ? (size_t)end : size_max;
  uint8_t *room = sd_must(sd_buffer_reserve(out, size));
  ssize_t got = pread(subcommand->output_fd, room, size, end - (off_t)size);
  if (got > 0) sd_buffer_commit(out, (size_t)got);
}

sd_report *sd_subcommand_finish(sd_subcommand *subcommand) {
  sd_job_end(subcommand->job);
  sd_report *report = NULL;
  sd_error err;
  if (sd_report_load(subcommand->report_path, &report, &err) == SD_OK) return report;
  SD_AUTO_BUFFER output = {0};
  sd_subcommand_output(subcommand, 600, &output);
  report = sd_report_new(subcommand->tool);
  sd_strings_add(&report->unseen, "shakedown %s %s without a report%s%s", subcommand->tool,
                 sd_describe_exit(sd_job_wait_status(subcommand->job)).text,
                 output.size ? ". Its last output:\n" : "", sd_buffer_text(&output));
  return report;
}
