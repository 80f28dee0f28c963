#include "ci/gate/run.h"

#include <poll.h>

#include "ci/gate/ports.h"
#include "process/interrupt.h"
#include "report/wording.h"

enum {
  TICK_MS = 200,
  OUTPUT_KEPT = 8 << 10,
  GRACE_S = 5,      // for a check to write its report; CI systems wait little longer for the gate
  DIAGNOSIS_S = 30, // to explain and end a job that has used up its budget
};

typedef struct runner {
  const sd_plan *plan;
  sd_check_runs *runs;
  const sd_run_observer *observer;
  size_t jobs, next, running;
  bool exclusive; // the one that is running must be alone
} runner;

void sd_check_runs_free(sd_check_runs *runs) {
  SD_EACH(run, runs) {
    sd_subcommand_free(run->subcommand);
    sd_report_free(run->report);
    free(run->output);
    free(run->stop_cause);
  }
  free(runs->items);
}

static void give_up(runner *self, sd_check_run *run, const char *cause) {
  run->report = sd_report_new(run->check->invocation.tool->form->key);
  sd_strings_add(&run->report->unseen, "it did not run: %s", cause);
  self->observer->ended(self->observer->self, run);
}

static void start(runner *self, sd_check_run *run) {
  const sd_gate_check *check = run->check;
  bool diagnoses =
      check->invocation.tool->form->diagnoses_at_timeout && !check->invocation.has_timeout;
  SD_AUTO_STRINGS defaults = {0};
  // The gate shows the findings itself, and wants only the watched program's output.
  sd_strings_add(&defaults, "--text=/dev/null");
  if (diagnoses) sd_strings_add(&defaults, "--timeout=%f", check->budget_s);
  SD_AUTO_STRINGS argv = {0};
  sd_invocation_argv(&check->invocation, sd_strings_argv(&defaults), &argv);
  sd_error err;
  if (sd_fill_ports(&argv, &err) != SD_OK ||
      sd_subcommand_start(sd_strings_argv(&argv), *self->plan->folder ? self->plan->folder : NULL,
                          sd_strings_argv(&check->env), &run->subcommand, &err) != SD_OK) {
    give_up(self, run, err.message);
    return;
  }
  run->start_ns = sd_now_ns();
  run->deadline = sd_deadline_in(check->budget_s + (diagnoses ? DIAGNOSIS_S : 0));
  self->running++;
  self->exclusive = check->alone;
  self->observer->started(self->observer->self, run);
}

static void start_what_may(runner *self) {
  for (; self->next < self->runs->count; self->next++) {
    sd_check_run *run = &self->runs->items[self->next];
    bool must_wait = self->running == self->jobs || self->exclusive || run->check->alone;
    if (self->running && must_wait) return;
    if (sd_interrupted()) give_up(self, run, "the gate was interrupted");
    else start(self, run);
  }
}

static void keep_output(sd_check_run *run) {
  SD_AUTO_BUFFER output = {0};
  sd_subcommand_output(run->subcommand, OUTPUT_KEPT, &output);
  if (!output.size) return;
  for (size_t i = 0; i < output.size; i++)
    if (output.data[i] == '\0' || output.data[i] == '\t') output.data[i] = ' ';
  const char *text = sd_buffer_text(&output), *line_end = strchr(text, '\n');
  if (output.size == OUTPUT_KEPT && line_end && line_end[1]) text = line_end + 1;
  // A check that died without a report has its last output as the reason.
  SD_EACH(unseen, &run->report->unseen) {
    const char *quoted = strchr(*unseen, '\n');
    if (quoted && strcmp(quoted + 1, text) == 0) return;
  }
  run->output = sd_copy_text(text);
}

static void finish(runner *self, sd_check_run *run) {
  run->report = sd_subcommand_finish(run->subcommand);
  run->report->seconds = sd_seconds_since(run->start_ns);
  if (run->stop_cause) {
    // How the command took our signal says nothing about it, and nor does what the tool then
    // missed.
    free(SD_MOVE(run->report->failure));
    run->report->signal = 0;
    sd_strings_free(&run->report->unseen);
    sd_strings_add(&run->report->unseen, "%s", run->stop_cause);
  }
  keep_output(run);
  sd_subcommand_free(SD_MOVE(run->subcommand));
  self->running--;
  self->exclusive = false;
  self->observer->ended(self->observer->self, run);
}

static void ask_to_stop(sd_check_run *run) {
  SD_AUTO_FREE char *budget = sd_describe_seconds(run->check->budget_s);
  run->stop_cause = sd_interrupted() ? sd_format("it was stopped, since the gate was interrupted")
                                     : sd_format("it was stopped at the end of its budget of %s\n"
                                                 "  Give it a larger 'budget', or less to do",
                                                 budget);
  kill(sd_job_pid(sd_subcommand_job(run->subcommand)), SIGTERM);
  run->deadline = sd_deadline_in(GRACE_S);
}

static void tend(runner *self, sd_check_run *run) {
  bool late = sd_deadline_passed(run->deadline);
  if (sd_job_exited(sd_subcommand_job(run->subcommand)) || (late && run->stop_cause))
    finish(self, run);
  else if (!run->stop_cause && (late || sd_interrupted())) ask_to_stop(run);
}

static void wait_for_news(const runner *self) {
  struct pollfd watched[SD_GATE_JOBS_MAX + 1];
  nfds_t count = 0;
  if (!sd_interrupted()) watched[count++] = (struct pollfd){sd_interrupt_fd(), POLLIN};
  SD_EACH(run, self->runs) {
    if (run->subcommand)
      watched[count++] = (struct pollfd){sd_job_fd(sd_subcommand_job(run->subcommand)), POLLIN};
  }
  poll(watched, count, TICK_MS);
}

void sd_run_checks(const sd_plan *plan, size_t jobs, sd_check_runs *runs,
                   const sd_run_observer *observer) {
  runner self = {.plan = plan, .runs = runs, .observer = observer, .jobs = jobs};
  sd_interrupt_catch();
  for (start_what_may(&self); self.running; start_what_may(&self)) {
    observer->waiting(observer->self);
    wait_for_news(&self);
    SD_EACH(run, runs) {
      if (run->subcommand) tend(&self, run);
    }
  }
}
