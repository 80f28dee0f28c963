// Counts what each test leaves behind, and tells the plug-in what to do next.
#include <fnmatch.h>

#include "leak/census/hold.h"
#include "leak/reruns/reruns.h"
#include "suite/sleepers.h"
#include "suite/suite.h"

static const double TENDING_INTERVAL_S = 0.05;
enum { UNJUDGED_NAMED = 10 };

typedef struct monitor {
  sd_baseline *baseline;
  bool accepts_uncounted_cuda;
  sd_census *census;
  sd_reruns *reruns;
  const sd_job *job;
  sd_sleepers *sleepers; // of a test that is being run again
  char *test;
  sd_leak_rules rules; // of that test
  sd_report *leaks;
  size_t unjudged;
} monitor;

// By the innermost Python frame that is neither generated nor the standard library's.
static bool is_pytests(const sd_stack *stack) {
  static const char *const runner[] = {"*/_pytest/*",
                                       "*/pluggy/*",
                                       "*/xdist/*",
                                       "*/execnet/*",
                                       "*/shakedown/plugin/*.py",
                                       "*/shakedown/_channel.py"};
  SD_EACH(frame, &stack->frames) {
    if (!frame->python || !frame->file || *frame->file == '<' || !sd_frame_is_own_code(frame))
      continue;
    for (size_t i = 0; i < SD_COUNT(runner); i++)
      if (fnmatch(runner[i], frame->file, 0) == 0) return true;
    return false;
  }
  return false;
}

static sd_status prepare(void *context, sd_watch *watch, sd_strings *environment, sd_error *err) {
  monitor *self = context;
  SD_TRY(sd_census_open(true, &self->census, err));
  if (self->accepts_uncounted_cuda) sd_census_accept_uncounted_cuda(self->census);
  sd_strings_add_all(environment, sd_census_environment(self->census));
  self->reruns = sd_reruns_new(self->census, is_pytests);
  return SD_OK;
}

static void start(void *context, const sd_job *job) {
  monitor *self = context;
  self->job = job;
  sd_census_watch_job(self->census, job);
}

static sd_tick tick(void *context) {
  sd_census_tend(((monitor *)context)->census);
  return (sd_tick){sd_deadline_in(TENDING_INTERVAL_S)};
}

static void count(monitor *self, bool is_recount, sd_buffer *answer) {
  static const char *const steps[] = {[SD_RERUN_DONE] = "done",
                                      [SD_RERUN_COLLECT] = "collect",
                                      [SD_RERUN_WAIT] = "wait",
                                      [SD_RERUN_AGAIN] = "again"};
  SD_AUTO(sd_report) *found = sd_report_new("leak");
  sd_rerun_step step =
      (is_recount ? sd_reruns_recount : sd_reruns_count)(self->reruns, &self->rules, found);
  if (step == SD_RERUN_AGAIN && !self->sleepers) self->sleepers = sd_sleepers_new(self->job);
  if (step == SD_RERUN_WAIT && self->sleepers && sd_sleepers_remain(self->sleepers))
    sd_reruns_wait_longer(self->reruns);
  sd_buffer_printf(answer, "%s", steps[step]);
  if (!found->findings.count) return;
  SD_AUTO(json_t) *result = sd_conclude_test(self->test, found, self->baseline, self->leaks);
  SD_AUTO_FREE char *text = sd_must(json_dumps(result, JSON_COMPACT));
  sd_buffer_printf(answer, " %s", text);
}

static void allow(monitor *self, const char *amount, sd_buffer *answer) {
  sd_error err;
  if (sd_leak_rules_allow(&self->rules, amount, &err) == SD_OK) return;
  for (char *end; (end = strchr(err.message, '\n'));) *end = ' ';
  sd_buffer_printf(answer, "%s", err.message);
}

static void note_unjudged(monitor *self, const char *why) {
  if (self->unjudged++ < UNJUDGED_NAMED)
    sd_strings_add(&self->leaks->unseen, "a test was not checked for leaks, as %s", why);
}

static void change_test(monitor *self, const char *test) {
  sd_set_text(&self->test, "%s", test);
  self->rules = (sd_leak_rules){.has_run_defaults = true};
  sd_sleepers_free(self->sleepers);
  self->sleepers = NULL;
}

static void answer(void *context, sd_question *question) {
  monitor *self = context;
  const char *word = question->word, *argument = question->argument;
  if (question->answer.size) return; // the job is being ended
  if (strcmp(word, "test") == 0) change_test(self, argument);
  else if (strcmp(word, "scratch") == 0) sd_census_ignore_folder(self->census, argument);
  else if (strcmp(word, "allow") == 0) allow(self, argument, &question->answer);
  else if (strcmp(word, "start") == 0) sd_reruns_start(self->reruns);
  else if (strcmp(word, "count") == 0) count(self, false, &question->answer);
  else if (strcmp(word, "recount") == 0) count(self, true, &question->answer);
  else if (strcmp(word, "unjudged") == 0) note_unjudged(self, argument);
  else return;
  question->is_known = true;
}

static void finish(void *context, sd_ending ending, sd_report *report) {
  monitor *self = context;
  SD_EACH(finding, &self->leaks->findings) sd_report_add(report, *finding);
  self->leaks->findings.count = 0;
  sd_strings_add_all(&report->unseen, sd_strings_argv(&self->leaks->unseen));
  if (self->unjudged > UNJUDGED_NAMED)
    sd_strings_add(&report->unseen, "%zu more tests were not checked for leaks",
                   self->unjudged - UNJUDGED_NAMED);
  sd_reruns_report_gaps(self->reruns, report);
}

static void free_monitor(void *context) {
  monitor *self = context;
  sd_sleepers_free(self->sleepers);
  sd_reruns_free(self->reruns);
  sd_census_close(self->census);
  sd_report_free(self->leaks);
  free(self->test);
  free(self);
}

sd_monitor sd_test_leak_monitor(sd_baseline *baseline, bool accepts_uncounted_cuda) {
  static const sd_monitor_ops ops = {"leaks",         .prepare = prepare, .start = start,
                                     .tick = tick,    .finish = finish,   .free = free_monitor,
                                     .answer = answer};
  monitor *self = sd_alloc(1, sizeof *self);
  *self = (monitor){baseline, accepts_uncounted_cuda, .leaks = sd_report_new("leak")};
  return (sd_monitor){&ops, self};
}
