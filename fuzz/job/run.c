// `fuzz job`: one shard's attempts, one at a time, since runs of one command may share its files.
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "fuzz/campaign/folder.h"
#include "fuzz/campaign/status.h"
#include "fuzz/campaign/summary.h"
#include "fuzz/job/confirm.h"
#include "fuzz/job/job.h"

enum { FINDS_MAX = 200, CAUSES_MAX = 4096 };
static const double save_interval_s = 2;

// A fingerprint that an attempt had before it was confirmed and shrunk.
typedef struct known_cause {
  uint64_t fingerprint;
  sd_try_result result;
} known_cause;

typedef struct campaign {
  const sd_fuzz_job_options *options;
  sd_report *report;
  sd_job_target target;
  sd_campaign_folder folder;
  char *directory, *shard_path, *finds_folder;
  int lock_fd;
  int64_t start_ns, attempts;
  double earlier_seconds;
  sd_shard_state state;
  sd_job_search search;
  sd_finds finds;
  SD_LIST(known_cause) causes;
  bool is_over;
  sd_status_display display;
  const char *activity;
} campaign;

static void campaign_free(campaign *self) {
  sd_campaign_folder_free(&self->folder);
  free(self->directory);
  free(self->shard_path);
  free(self->finds_folder);
  sd_close(&self->lock_fd);
  sd_shard_state_free(&self->state);
  sd_job_search_free(&self->search);
  sd_finds_free(&self->finds);
  free(self->causes.items);
}

// The main thread waits for a run meanwhile.
static void show_status(void *context) {
  campaign *self = context;
  if (!sd_status_is_due(&self->display,
                        isfinite(self->options->seconds) ? self->options->seconds : 0))
    return;
  SD_AUTO_STRINGS lines = {0};
  sd_strings_add(&lines, "fuzzing: %s, %" PRId64 " attempts, %zu of %zu points, %zu finds; %s",
                 sd_short_duration(sd_seconds_since(self->start_ns)).text, self->attempts,
                 sd_job_search_tried(&self->search), self->search.candidates.count,
                 self->finds.count, self->activity);
  sd_status_draw(&self->display, &(sd_strings){0}, &lines);
}

static sd_status open_shard(campaign *self, sd_job_search *earlier, sd_error *err) {
  const sd_fuzz_job_options *options = self->options;
  if (!(self->directory = getcwd(NULL, 0))) return sd_fail_errno(err, "cannot find this folder");
  self->target.directory = self->directory;
  SD_TRY(sd_job_campaign_folder_make(options->folder, options->command, options->shard_count,
                                     &self->folder, err));
  self->shard_path = sd_shard_path(&self->folder, options->shard);
  self->finds_folder = sd_format("%s/finds", self->shard_path);
  SD_TRY(sd_shard_lock(self->shard_path, &self->lock_fd, err));
  SD_TRY(sd_shard_state_load(self->shard_path, &self->state, err));
  SD_TRY(sd_job_search_load(self->shard_path, earlier, err));
  SD_TRY(sd_shard_set_finished(self->shard_path, false, err));
  sd_strings_free(&self->state.problems);
  self->earlier_seconds = self->state.seconds;
  sd_finds_load(self->finds_folder, &self->finds, &self->state.problems);
  return SD_OK;
}

static sd_status save_state(campaign *self, sd_error *err) {
  self->state.seconds = self->earlier_seconds + sd_seconds_since(self->start_ns);
  SD_TRY(sd_job_search_save(self->shard_path, &self->search, err));
  return sd_shard_state_save(self->shard_path, &self->state, err);
}

static void write_plan(const campaign *self, const sd_disturb_plan *plan, const char *remark,
                       sd_buffer *out) {
  SD_AUTO_PLAN_FILE file = {*plan, .directory = sd_copy_text(self->directory),
                            .stall_s = self->target.stall_s, .timeout_s = self->target.timeout_s};
  sd_strings_add_all(&file.command, self->target.command);
  sd_plan_file_write(&file, remark, out);
}

static sd_finding **find_known(const campaign *self, uint64_t fingerprint) {
  SD_EACH(finding, &self->finds) {
    if ((*finding)->fingerprint == fingerprint) return finding;
  }
  return NULL;
}

static sd_status keep_find(campaign *self, sd_job_attempt *attempt, const sd_disturb_plan *original,
                           sd_error *err) {
  sd_finding *finding = attempt->finding, **known = find_known(self, finding->fingerprint);
  if (known && ((*known)->level == SD_LEVEL_ERROR || finding->level != SD_LEVEL_ERROR))
    return SD_OK;
  SD_AUTO_FREE char *path = sd_find_input_path(self->finds_folder, finding, SD_JOB_TARGET_NAME);
  SD_AUTO_BUFFER plan = {0};
  SD_AUTO_BUFFER first_plan = {0};
  SD_AUTO_STRINGS news = {0};
  write_plan(self, &attempt->plan, finding->summary, &plan);
  write_plan(self, original, NULL, &first_plan);
  sd_finding_move_input(finding, path);
  sd_json_set(finding->details, "found_after_seconds",
              sd_json_number(round(self->earlier_seconds + sd_seconds_since(self->start_ns))));
  sd_strings_add(&news, "found %s: %s", finding->kind, finding->summary);
  sd_status_draw(&self->display, &news, &(sd_strings){0});
  if (known) sd_finding_free(*known);
  *(known ? known : SD_PUSH(&self->finds)) = SD_MOVE(attempt->finding);
  self->is_over |= self->finds.count >= FINDS_MAX ||
                   (self->options->stops_at_first_find && finding->level == SD_LEVEL_ERROR);
  return sd_find_save(finding, sd_buffer_bytes(&plan), sd_buffer_bytes(&first_plan),
                      sd_buffer_bytes(&attempt->output), err);
}

static void stop_for_failure(campaign *self, sd_job_attempt *attempt) {
  self->search.failure = SD_MOVE(attempt->failure);
  self->is_over = true;
}

// Whether the command still succeeds with nothing done to it. If not, what looked like a find is
// the command's own failure, or the fault has damaged something that outlasts the attempt.
static sd_status check_control(campaign *self, sd_job_attempt *attempt, bool *passes,
                               sd_error *err) {
  SD_AUTO_JOB_ATTEMPT control = {0};
  SD_TRY(sd_job_try(&self->target, &(sd_disturb_plan){0}, true, &control, err));
  *passes = !control.finding && !control.failure;
  if (*passes) return SD_OK;
  if (strcmp(attempt->finding->kind, "no-recovery") != 0) {
    if (control.finding) return keep_find(self, &control, &control.plan, err);
    stop_for_failure(self, &control);
    return SD_OK;
  }
  const char *damage = "the command now fails with a fresh TMPDIR too, so the damage is outside it";
  sd_strings_add(&attempt->finding->seen, "%s", damage);
  sd_strings_add(&self->report->notes,
                 "the campaign stopped: %s\n  Restore its files, and have it write only in $TMPDIR",
                 damage);
  self->is_over = true;
  return keep_find(self, attempt, &attempt->plan, err);
}

// Waiting out a job's own timeout is slow, so a wait that looks like one which did end is left
// undecided, until the search comes back to it and `insists`.
static sd_status examine(campaign *self, sd_job_attempt *attempt, bool insists,
                         sd_try_result *result, sd_error *err) {
  const sd_disturb_plan original = attempt->plan;
  uint64_t fingerprint = attempt->finding->fingerprint;
  *result = SD_TRY_FOUND;
  sd_finding **known = find_known(self, fingerprint);
  if (known && (*known)->level == SD_LEVEL_ERROR) return SD_OK;
  SD_EACH(cause, &self->causes) {
    if (cause->fingerprint != fingerprint || (insists && cause->result == SD_TRY_UNDECIDED))
      continue;
    *result = cause->result;
    return SD_OK;
  }
  self->activity = "confirming a find";
  bool passes = true, was_hang = attempt->is_hang;
  if (!was_hang) SD_TRY(check_control(self, attempt, &passes, err));
  if (!passes) return SD_OK;
  SD_TRY(sd_job_confirm(&self->target, attempt, err));
  if (!attempt->finding) *result = SD_TRY_SURVIVED;
  bool is_settled = attempt->finding && (attempt->is_hang || sd_job_find_repeats(attempt->finding));
  if ((is_settled || (attempt->is_slow && !insists)) && self->causes.count < CAUSES_MAX)
    *SD_PUSH(&self->causes) =
        (known_cause){fingerprint, attempt->is_slow ? SD_TRY_UNDECIDED : SD_TRY_FOUND};
  if (!attempt->finding) return SD_OK;
  if (was_hang && !attempt->is_hang) SD_TRY(check_control(self, attempt, &passes, err));
  if (!passes) return SD_OK;
  if (is_settled) SD_TRY(sd_job_shrink(&self->target, attempt, err));
  return keep_find(self, attempt, &original, err);
}

static sd_status make_attempt(campaign *self, const sd_search_choice *choice, sd_error *err) {
  const sd_disturb_plan *plan = &choice->plan;
  SD_AUTO_JOB_ATTEMPT attempt = {0};
  self->activity = sd_class_names[sd_plan_class(plan)];
  SD_TRY(sd_job_try(&self->target, plan, false, &attempt, err));
  self->attempts++;
  sd_try_result result = attempt.is_whole ? SD_TRY_SURVIVED : SD_TRY_UNREACHED;
  if (attempt.failure) stop_for_failure(self, &attempt);
  else if (attempt.finding) SD_TRY(examine(self, &attempt, choice->insists, &result, err));
  else if (attempt.is_whole && plan->step_count == 1)
    sd_job_search_add(&self->search, &attempt.points, self->options->classes, plan->steps);
  sd_job_search_note(&self->search, choice, result);
  return SD_OK;
}

// A plan whose point is gone is retired too: the search tries the new one.
static sd_status retry_find(campaign *self, const sd_finding *finding, bool *is_fixed,
                            sd_error *err) {
  SD_AUTO_PLAN_FILE file = {0};
  SD_AUTO_JOB_ATTEMPT attempt = {0};
  *is_fixed = false;
  if (sd_job_find_is_flaky(finding) || sd_job_load_plan(finding->input, &file, err) != SD_OK)
    return SD_OK;
  SD_TRY(sd_job_replay(&self->target, &file.plan, &attempt, err));
  if (attempt.finding || attempt.failure) return SD_OK;
  SD_AUTO_FREE char *to = NULL;
  SD_TRY(sd_find_retire(self->shard_path, finding, &to, err));
  sd_strings_add(&self->report->notes, "%s, and is moved to %s: %s",
                 attempt.is_whole ? "no longer fails" : "is no longer reached", to,
                 finding->summary);
  *is_fixed = true;
  return SD_OK;
}

static sd_status retry_finds(campaign *self, sd_error *err) {
  self->activity = "trying earlier finds again";
  for (size_t i = self->finds.count; i-- > 0;) {
    bool is_fixed = false;
    SD_TRY(retry_find(self, self->finds.items[i], &is_fixed, err));
    if (!is_fixed) continue;
    sd_finding_free(self->finds.items[i]);
    self->finds.items[i] = self->finds.items[--self->finds.count];
    // The points that led to it may hide another cause.
    SD_EACH(candidate, &self->search.candidates) {
      if (candidate->result != SD_TRY_FOUND) continue;
      candidate->result = SD_TRY_NOT_YET;
      candidate->tries = 0;
    }
  }
  return SD_OK;
}

static sd_status learn(campaign *self, const sd_job_search *earlier, sd_error *err) {
  SD_AUTO_JOB_ATTEMPT usual = {0};
  self->activity = "running the command undisturbed";
  sd_status status = sd_job_learn(&self->target, &usual, &self->report->notes, err);
  self->is_over = status != SD_OK || usual.failure || usual.finding;
  if (!self->is_over) sd_job_search_add(&self->search, &usual.points, self->options->classes, NULL);
  sd_job_search_merge(&self->search, earlier, self->is_over);
  SD_TRY(status);
  if (usual.failure) stop_for_failure(self, &usual);
  if (usual.finding) return keep_find(self, &usual, &usual.plan, err);
  return self->is_over ? SD_OK : retry_finds(self, err);
}

static bool has_budget(const campaign *self) {
  const sd_fuzz_job_options *options = self->options;
  if (options->runs && self->attempts >= options->runs) return false;
  return !self->attempts || sd_seconds_since(self->start_ns) < options->seconds;
}

static sd_status fuzz(campaign *self, const sd_job_search *earlier, sd_error *err) {
  const sd_fuzz_job_options *options = self->options;
  sd_search_order order = {options->classes, options->shard, options->shard_count, options->seed};
  SD_TRY(learn(self, earlier, err));
  sd_search_choice choice;
  for (sd_deadline next_save = {0}; !self->is_over && has_budget(self);) {
    if (!sd_job_search_next(&self->search, order, &choice)) break;
    SD_TRY(make_attempt(self, &choice, err));
    if (!sd_deadline_passed(next_save)) continue;
    SD_TRY(save_state(self, err));
    next_save = sd_deadline_in(save_interval_s);
  }
  if (!self->is_over && !self->attempts && !self->finds.count)
    sd_strings_add(
        &self->state.problems,
        "the command makes no call that these classes can disturb\n  `kill` and `freeze` "
        "need a child process, and `cut` a TCP connection inside the job");
  return SD_OK;
}

sd_status sd_fuzz_job(const sd_fuzz_job_options *options, sd_report *report, sd_error *err) {
  SD_CLEANUP(campaign_free)
  campaign self = {options, report, .lock_fd = -1, .start_ns = sd_now_ns()};
  self.target = (sd_job_target){options->command,
                                NULL,
                                options->stall_s,
                                options->timeout_s,
                                isfinite(options->seconds) ? options->seconds : SD_JOB_FIRST_RUN_S,
                                show_status,
                                &self};
  char program[PATH_MAX];
  if (sd_find_program(options->command[0], program, err) != SD_OK)
    return sd_fail(err, SD_INVALID,
                   "cannot run %s\n  Check the command's name, PATH and permissions",
                   options->command[0]);
  SD_AUTO_JOB_SEARCH earlier = {0};
  SD_TRY(open_shard(&self, &earlier, err));
  sd_status status = fuzz(&self, &earlier, err);
  sd_status_draw(&self.display, &(sd_strings){0}, &(sd_strings){0});
  if (status != SD_OK)
    sd_strings_add(&self.state.problems, "the campaign stopped after %s: %s%s",
                   sd_short_duration(sd_seconds_since(self.start_ns)).text, err->message,
                   self.attempts ? "\n  Nothing found is lost, and the same command resumes it"
                                 : "");
  if (save_state(&self, err) != SD_OK ||
      sd_shard_set_finished(self.shard_path, status == SD_OK, err) != SD_OK)
    sd_strings_add(&self.state.problems, "%s", err->message);
  SD_AUTO_SUMMARY summary = {.report = report};
  sd_summary_add_search(&summary, &self.search);
  sd_summary_add_shard(&summary, 0, &self.state, &self.finds);
  sd_summary_finish(&summary);
  return SD_OK;
}
