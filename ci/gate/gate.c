#include "ci/gate/gate.h"

#include "base/ci_log.h"
#include "base/file.h"
#include "base/install.h"
#include "base/text.h"
#include "ci/gate/fields.h"
#include "ci/gate/progress.h"
#include "ci/gate/review.h"
#include "ci/gate/summary.h"
#include "report/wording.h"

typedef struct gate {
  const sd_gate_options *options;
  sd_plan plan;
  sd_check_runs runs;
  char *baseline_path; // NULL without a baseline
  sd_baseline baseline;
  size_t accepted_count; // by --accept
  sd_progress progress;
} gate;

static void gate_free(gate *self) {
  sd_check_runs_free(&self->runs);
  sd_plan_free(&self->plan);
  free(self->baseline_path);
  sd_baseline_free(&self->baseline);
}

static bool exists(const char *path) { return access(path, F_OK) == 0; }

static sd_status load_plan(gate *self, sd_error *err) {
  const char *file = self->options->file;
  if (!file)
    file = !exists(SD_GATE_FILE) && exists("shakedown.yaml") ? "shakedown.yaml" : SD_GATE_FILE;
  if (!exists(file))
    return sd_fail(err, SD_INVALID, "there is no %s\n  Write one with: shakedown init -- COMMAND",
                   file);
  SD_AUTO_BUFFER text = {0};
  SD_TRY(sd_document_read(file, &text, err));
  return sd_plan_parse(&self->options->commands, file, sd_buffer_bytes(&text), &self->plan, err);
}

static sd_status load_baseline(gate *self, sd_error *err) {
  const char *reason = self->options->accept_reason, *named = self->plan.baseline;
  if (reason && !reason[strspn(reason, " \t\n")])
    return sd_fail(err, SD_INVALID, "--accept needs a reason, such as a ticket's number");
  SD_AUTO_FREE char *path = self->options->baseline
                                ? sd_copy_text(self->options->baseline)
                                : sd_plan_path(&self->plan, named ? named : SD_BASELINE_FILE);
  if ((reason || self->options->narrow) && sd_check_writable(path, err) != SD_OK)
    return err->status = SD_INVALID;
  if (exists(path)) {
    SD_AUTO_BUFFER text = {0};
    SD_TRY(sd_document_read(path, &text, err));
    SD_TRY(sd_baseline_parse(path, sd_buffer_bytes(&text), &self->baseline, err));
  } else if (!reason && (named || self->options->baseline || self->options->narrow)) {
    return sd_fail(err, SD_INVALID,
                   "there is no baseline %s\n  Write it with: shakedown gate --accept REASON",
                   path);
  } else if (!reason) {
    return SD_OK;
  }
  self->baseline_path = SD_MOVE(path);
  return SD_OK;
}

static sd_status choose_checks(gate *self, sd_error *err) {
  const char *const *only = self->options->only;
  for (const char *const *name = only; name && *name; name++) {
    if (sd_plan_find(&self->plan, *name)) continue;
    sd_nearest nearest = {.typed = *name};
    SD_EACH(check, &self->plan.checks) sd_nearest_offer(&nearest, check->name);
    return sd_fail(err, SD_INVALID, "%s has no check named '%.200s'\n  Did you mean '%.200s'?",
                   self->plan.file, *name, nearest.best);
  }
  SD_EACH(check, &self->plan.checks) {
    if (!only || sd_field_is_among(check->name, only)) SD_PUSH(&self->runs)->check = check;
  }
  return SD_OK;
}

static void list_checks(const gate *self) {
  SD_EACH(run, &self->runs) {
    SD_AUTO_STRINGS argv = {0};
    sd_strings_add(&argv, "shakedown");
    sd_invocation_argv(&run->check->invocation, NULL, &argv);
    SD_AUTO_BUFFER command = {0};
    sd_append_command(&command, sd_strings_argv(&argv));
    SD_AUTO_BUFFER text = {0};
    sd_buffer_printf(&text, "# ");
    sd_append_printable(&text, sd_bytes_of(run->check->name), false);
    sd_buffer_printf(&text, "\n");
    sd_append_printable(&text, sd_buffer_bytes(&command), true);
    SD_AUTO_BUFFER safe = {0};
    sd_append_log_safe(&safe, sd_buffer_bytes(&text), SD_ESCAPE_SHELL);
    puts(sd_buffer_text(&safe));
  }
}

static void save_own_report(const gate *self, sd_check_run *run) {
  if (!run->check->invocation.json_path) return;
  SD_AUTO_FREE char *path = sd_plan_path(&self->plan, run->check->invocation.json_path);
  SD_AUTO(json_t) *json = sd_report_to_json(run->report);
  sd_error err;
  if (sd_json_save(path, json, &err) != SD_OK)
    sd_strings_add(&run->report->unseen, "%s", err.message);
}

static void on_start(void *self, const sd_check_run *run) {
  sd_progress_started(&((gate *)self)->progress, run);
}

static void on_end(void *context, sd_check_run *run) {
  gate *self = context;
  save_own_report(self, run);
  const char *reason = self->options->accept_reason;
  if (reason)
    self->accepted_count +=
        sd_baseline_accept(&self->baseline, run->check->name, run->report, reason);
  sd_baseline_apply(&self->baseline, run->check->name, run->report);
  sd_progress_ended(&self->progress, run);
}

static void on_wait(void *self) { sd_progress_waiting(&((gate *)self)->progress); }

static sd_status save_baseline(const gate *self, sd_report *report, sd_error *err) {
  const sd_baseline *baseline = &self->baseline;
  size_t added = self->accepted_count;
  SD_AUTO_BUFFER text = {0};
  if (!sd_baseline_write(baseline, &text)) {
    SD_AUTO_FREE char *old = sd_format("%s.old", self->baseline_path);
    SD_TRY(sd_write_file(old, sd_buffer_bytes(&baseline->text), err));
    sd_strings_add(&report->notes, "the baseline may have lost comments; %s is the old one", old);
  }
  SD_TRY(sd_buffer_check(&text, err));
  SD_TRY(sd_write_file(self->baseline_path, sd_buffer_bytes(&text), err));
  if (self->options->accept_reason)
    sd_strings_add(&report->notes, "added %zu finding%s to %s", added, sd_plural(added),
                   self->baseline_path);
  return SD_OK;
}

static char *narrow_command(const sd_gate_options *options) {
  SD_AUTO_STRINGS words = {0};
  sd_strings_add_all(&words, (const char *const[]){"shakedown", "gate", options->file, NULL});
  if (options->baseline) sd_strings_add(&words, "--baseline=%s", options->baseline);
  sd_strings_add(&words, "--narrow");
  SD_AUTO_BUFFER line = {0};
  sd_append_command(&line, sd_strings_argv(&words));
  return sd_copy_text(sd_buffer_text(&line));
}

static void update_baseline(gate *self, sd_report *report) {
  SD_AUTO_FREE char *command = narrow_command(self->options);
  sd_review review = {&self->plan, &self->runs, &self->baseline, self->baseline_path, command};
  size_t narrowed = self->options->narrow ? sd_review_narrow(&review, report) : 0;
  sd_review_entries(&review, report);
  sd_error err;
  bool changed = narrowed || self->accepted_count || !exists(self->baseline_path);
  if (changed && save_baseline(self, report, &err) != SD_OK)
    sd_strings_add(&report->unseen, "the baseline was not saved: %s", err.message);
}

static void advise_on_errors(const gate *self, sd_report *report) {
  bool acceptable = false;
  SD_EACH(each, &report->findings) {
    const sd_finding *finding = *each;
    if (finding->level != SD_LEVEL_ERROR) continue;
    acceptable |= !finding->indistinct;
    if (finding->indistinct && self->options->accept_reason)
      sd_strings_add(&report->notes,
                     "%s: %s %s was not accepted: it names no place in the code, so it cannot be "
                     "told from other causes\n  Fix it, or let shakedown read the program's stacks",
                     finding->gate.check, finding->kind,
                     sd_format_fingerprint(finding->fingerprint).text);
  }
  if (acceptable)
    sd_strings_add(&report->notes, "to accept these findings for now, and fail only on new ones, "
                                   "add --accept REASON");
}

// So that a check finds `mrt` in a build that is not installed. Whatever is on PATH comes first.
static void add_own_folder_to_path(void) {
  char folder[PATH_MAX];
  sd_error err;
  if (sd_install_path("bin", folder, &err) != SD_OK) return;
  const char *path = getenv("PATH");
  SD_AUTO_FREE char *longer = sd_format("%s:%s", path ? path : "/usr/bin:/bin", folder);
  setenv("PATH", longer, true);
}

sd_status sd_gate(const sd_gate_options *options, sd_report *report, sd_error *err) {
  SD_CLEANUP(gate_free) gate self = {.options = options};
  SD_TRY(load_plan(&self, err));
  SD_TRY(load_baseline(&self, err));
  SD_TRY(choose_checks(&self, err));
  if (options->list) {
    list_checks(&self);
    return SD_OK;
  }
  add_own_folder_to_path();
  self.progress = (sd_progress){.runs = &self.runs, .last_line_ns = sd_now_ns()};
  sd_run_checks(&self.plan, options->jobs ? options->jobs : self.plan.jobs, &self.runs,
                &(sd_run_observer){&self, on_start, on_end, on_wait});
  sd_summarise_checks(&self.plan, &self.runs, report);
  if (self.baseline_path) update_baseline(&self, report);
  advise_on_errors(&self, report);
  return SD_OK;
}
