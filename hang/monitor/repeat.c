// Rerunning a command under disturbance. Each run is a shakedown of its own.
#include <inttypes.h>
#include <poll.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"
#include "hang/hang.h"
#include "process/interrupt.h"
#include "watch/subcommand.h"

enum { OUTPUT_SHOWN = 600 };

typedef struct slot {
  sd_subcommand *run;
  uint64_t seed;
} slot;

typedef struct campaign {
  const char *const *argv;
  const sd_hang_options *options;
  const char *const *tool;
  sd_report *report;
  int64_t started, finished, hung, failed;
} campaign;

static void add_words(const campaign *c, uint64_t seed, sd_strings *words) {
  sd_strings_add_all(words, c->tool);
  sd_strings_add(words, "--seed=%" PRIu64, seed);
  sd_strings_add(words, "--");
  sd_strings_add_all(words, c->argv);
}

static sd_status start_run(campaign *c, slot *s, sd_error *err) {
  SD_AUTO_STRINGS words = {0};
  s->seed = c->options->seed + (uint64_t)c->started++;
  add_words(c, s->seed, &words);
  return sd_subcommand_start(sd_strings_argv(&words), NULL, NULL, &s->run, err);
}

static void take_findings(campaign *c, const slot *s, sd_report *result) {
  SD_AUTO_STRINGS words = {0};
  SD_AUTO_BUFFER command = {0};
  sd_strings_add(&words, "shakedown");
  add_words(c, s->seed, &words);
  sd_append_command(&command, sd_strings_argv(&words));
  SD_EACH(finding, &result->findings) {
    if (sd_report_find(c->report, (*finding)->fingerprint)) continue;
    sd_set_text(&(*finding)->repeat, "%s", sd_buffer_text(&command));
    sd_report_add(c->report, SD_MOVE(*finding));
  }
}

static void note_failure(campaign *c, const slot *s, const sd_report *result) {
  if (c->failed++) return;
  SD_AUTO_BUFFER output = {0};
  sd_subcommand_output(s->run, OUTPUT_SHOWN, &output);
  sd_set_text(&c->report->failure, "with seed %" PRIu64 ", %s", s->seed, result->failure);
  c->report->signal = result->signal;
  sd_strings_add(&c->report->notes, "the output of that run ends:\n%s", sd_buffer_text(&output));
}

static void finish_run(campaign *c, slot *s) {
  sd_job *job = sd_subcommand_job(s->run);
  if (c->options->keep && sd_job_wait_status(job) == W_EXITCODE(SD_VERDICT_FINDINGS, 0))
    sd_job_leave_running(job);
  SD_AUTO(sd_report) *result = sd_subcommand_finish(s->run);
  sd_verdict verdict = sd_report_verdict(result);
  c->finished++;
  if (verdict == SD_VERDICT_FINDINGS && c->hung++ == 0)
    sd_strings_add_all(&c->report->notes, sd_strings_argv(&result->notes));
  if (verdict == SD_VERDICT_FAILED) note_failure(c, s, result);
  if (c->report->unseen.count == 0)
    sd_strings_add_all(&c->report->unseen, sd_strings_argv(&result->unseen));
  take_findings(c, s, result);
  sd_subcommand_free(SD_MOVE(s->run));
}

static sd_status run_all(campaign *c, const sd_repeat_options *repeat, slot *slots, sd_error *err) {
  size_t count = (size_t)repeat->parallel;
  SD_AUTO_FREE struct pollfd *events = sd_alloc(count + 1, sizeof *events);
  // Runs in progress are seen out after the first hang, or the rate would favour quick ones.
  while (!sd_interrupted() && !(c->hung && c->options->keep)) {
    for (size_t i = 0; i < count; i++) {
      if (!slots[i].run && c->started < repeat->runs && (repeat->run_all || !c->hung))
        SD_TRY(start_run(c, &slots[i], err));
      events[i] =
          (struct pollfd){slots[i].run ? sd_job_fd(sd_subcommand_job(slots[i].run)) : -1, POLLIN};
    }
    if (c->finished == c->started) break;
    events[count] = (struct pollfd){sd_interrupt_fd(), POLLIN};
    poll(events, count + 1, -1);
    for (size_t i = 0; i < count && !(c->hung && c->options->keep); i++)
      if (slots[i].run && sd_job_exited(sd_subcommand_job(slots[i].run))) finish_run(c, &slots[i]);
  }
  return SD_OK;
}

sd_status sd_hang_repeat(const char *const *argv, const sd_hang_options *options,
                         const sd_repeat_options *repeat, sd_report *report, sd_error *err) {
  char program[PATH_MAX];
  if (sd_find_program(argv[0], program, err) != SD_OK)
    return sd_fail(err, SD_INVALID,
                   "cannot run %s\n  Check the command's name, PATH and permissions", argv[0]);
  campaign c = {argv, options, repeat->tool, report};
  SD_AUTO_FREE slot *slots = sd_alloc((size_t)repeat->parallel, sizeof *slots);
  sd_status status = run_all(&c, repeat, slots, err);
  for (int64_t i = 0; i < repeat->parallel; i++) sd_subcommand_free(slots[i].run);
  if (sd_interrupted()) sd_strings_add(&report->unseen, "interrupted before all runs were made");
  double rate = c.finished ? (double)c.hung / (double)c.finished : 0;
  sd_set_text(&report->summary,
              "%" PRId64 " of %" PRId64 " runs %s (%.1f%%), and %" PRId64 " failed.", c.hung,
              c.finished, strcmp(*repeat->tool, "hang") == 0 ? "hung" : "hung or grew", 100 * rate,
              c.failed);
  sd_json_set(report->details, "repeat",
              json_pack("{sIsIsIsf}", "runs", (json_int_t)c.finished, "hangs", (json_int_t)c.hung,
                        "failures", (json_int_t)c.failed, "rate", rate));
  return status;
}
