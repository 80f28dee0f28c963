#include "replay/isolation.h"

#include <sys/mman.h>

#include "base/io.h"
#include "base/text.h"
#include "process/interrupt.h"
#include "process/job.h"

typedef struct outcomes {
  sd_strings names, texts; // in the order printed
  int wait_status;
} outcomes;

static void outcomes_free(outcomes *self) {
  sd_strings_free(&self->names);
  sd_strings_free(&self->texts);
}
#define AUTO_OUTCOMES SD_CLEANUP(outcomes_free) outcomes

static const char *outcome_of(const outcomes *self, const char *name) {
  for (size_t i = 0; i < self->names.count; i++)
    if (strcmp(self->names.items[i], name) == 0) return self->texts.items[i];
  return NULL;
}

static sd_status read_outcomes(char *output, outcomes *out, sd_error *err) {
  static const char prefix[] = "candidate ";
  for (char *line = strsep(&output, "\r\n"); line; line = strsep(&output, "\r\n")) {
    char *colon = strstr(line, ": ");
    if (!colon || strncmp(line, prefix, strlen(prefix)) != 0) continue;
    *colon = '\0';
    const char *name = line + strlen(prefix);
    if (outcome_of(out, name))
      return sd_fail(err, SD_INVALID,
                     "the command printed candidate %.80s twice\n  Give each a name of its own",
                     name);
    if (out->names.count == SD_ISOLATION_CANDIDATES_MAX)
      return sd_fail(err, SD_LIMIT, "the batch has more than %d candidates\n  Check a smaller one",
                     SD_ISOLATION_CANDIDATES_MAX);
    sd_strings_add(&out->names, "%s", name);
    sd_strings_add(&out->texts, "%s", colon + 2);
  }
  return SD_OK;
}

static void make_command(const sd_isolation_options *options, const char *only, sd_strings *argv) {
  sd_strings_add_all(argv, options->command);
  if (only) sd_strings_add_all(argv, (const char *[]){options->only_option, only, NULL});
}

// Runs the candidate named `only`, or the whole batch, whose output is also passed on.
static sd_status measure(const sd_isolation_options *options, const char *only, outcomes *out,
                         sd_error *err) {
  SD_AUTO_STRINGS argv = {0};
  make_command(options, only, &argv);
  SD_AUTO_FD output_fd = memfd_create("output", MFD_CLOEXEC);
  if (output_fd < 0) return sd_fail_errno(err, "cannot keep the command's output");
  SD_AUTO(sd_job) *job = NULL;
  sd_spawn_options spawn = {
      .argv = sd_strings_argv(&argv), .stdin_fd = SD_FD_NULL, .stdout_fd = output_fd};
  SD_TRY(sd_job_start(&spawn, &job, err));
  bool exited = sd_job_wait(job, sd_deadline_in(options->timeout_s));
  if (sd_interrupted())
    return sd_fail(err, SD_INTERRUPTED, "interrupted before every candidate had run");
  if (!exited)
    return sd_fail(
        err, SD_TIMEOUT,
        "the command ran for more than %g s\n  Raise --timeout, or ask shakedown hang why",
        options->timeout_s);
  sd_job_end(job);
  out->wait_status = sd_job_wait_status(job);

  SD_AUTO_BUFFER output = {0};
  lseek(output_fd, 0, SEEK_SET);
  if (sd_read_all(output_fd, SD_ISOLATION_OUTPUT_MAX, SD_NO_DEADLINE, &output, err) != SD_OK)
    return sd_wrap(err, "the command's output");
  if (!only) fwrite(output.data, 1, output.size, stdout);
  // It is searched as a string, and a NUL would hide the candidates after it.
  for (size_t i = 0; i < output.size; i++) output.data[i] = output.data[i] ? output.data[i] : '\n';
  return read_outcomes((char *)output.data, out, err);
}

// *outcome stays NULL if it printed none. The caller frees it.
static sd_status measure_alone(const sd_isolation_options *options, const char *name,
                               char **outcome, sd_error *err) {
  AUTO_OUTCOMES alone = {0};
  SD_TRY(measure(options, name, &alone, err));
  // A command that ignores the option would agree with itself whatever it does.
  if (alone.names.count > 1)
    return sd_fail(err, SD_FAILED,
                   "the command measured %zu candidates when given %s %.80s\n  Name the option "
                   "that selects one with --only-option",
                   alone.names.count, options->only_option, name);
  *outcome = sd_copy_text(outcome_of(&alone, name));
  return SD_OK;
}

// All that differ share one finding, since one bad candidate usually spoils all after it.
static sd_finding *start_finding(const sd_isolation_options *options, const outcomes *batch,
                                 size_t index) {
  const char *name = batch->names.items[index];
  sd_finding *finding = sd_finding_new("wrong-result", SD_LEVEL_ERROR, SD_LIKELY);
  sd_fingerprint_add(finding, name);
  finding->summary = sd_format("candidate %s does not give in a batch what it gives alone", name);
  if (index > 0) {
    sd_json_set_text(finding->details, "previous_candidate", batch->names.items[index - 1]);
    sd_strings_add(
        &finding->inferred,
        "an earlier candidate left something behind; just before it ran %s, which gave: %s",
        batch->names.items[index - 1], batch->texts.items[index - 1]);
  }
  finding->advice = sd_format("After a candidate fails or times out, wait for its work to end, or "
                              "replace the worker, before measuring the next.");
  SD_AUTO_STRINGS argv = {0};
  make_command(options, name, &argv);
  SD_AUTO_BUFFER repeat = {0};
  sd_append_command(&repeat, options->command);
  sd_buffer_printf(&repeat, "; ");
  sd_append_command(&repeat, sd_strings_argv(&argv));
  finding->repeat = sd_copy_text(sd_buffer_text(&repeat));
  return finding;
}

static sd_status check_candidate(const sd_isolation_options *options, const outcomes *batch,
                                 size_t index, sd_report *report, sd_error *err) {
  const char *name = batch->names.items[index], *in_batch = batch->texts.items[index];
  SD_AUTO_FREE char *alone = NULL;
  SD_TRY(measure_alone(options, name, &alone, err));
  if (!alone) {
    sd_strings_add(&report->unseen, "the command printed no outcome when given %s %s",
                   options->only_option, name);
    return SD_OK;
  }
  if (strcmp(alone, in_batch) == 0) return SD_OK;
  SD_AUTO_FREE char *again = NULL;
  SD_TRY(measure_alone(options, name, &again, err));
  if (!again || strcmp(again, alone) != 0) {
    sd_strings_add(&report->unseen,
                   "candidate %s differs between two runs alone\n  Leave times and other chance "
                   "out of its outcome",
                   name);
    return SD_OK;
  }
  if (!report->findings.count) sd_report_add(report, start_finding(options, batch, index));
  sd_strings_add(&report->findings.items[0]->seen,
                 "%s gave \"%s\" in the batch, and \"%s\" twice alone", name, in_batch, alone);
  return SD_OK;
}

sd_status sd_isolation_check(const sd_isolation_options *options, sd_report *report,
                             sd_error *err) {
  AUTO_OUTCOMES batch = {0};
  SD_TRY(measure(options, NULL, &batch, err));
  sd_report_set_exit(report, batch.wait_status);
  if (batch.names.count < 2)
    return sd_fail(err, SD_FAILED,
                   "a batch needs two candidates or more, and the command printed %zu\n  Print a "
                   "line \"candidate NAME: OUTCOME\" for each",
                   batch.names.count);
  sd_set_text(&report->summary, "Compared %zu candidates in a batch and alone.", batch.names.count);
  for (size_t i = 0; i < batch.names.count; i++)
    SD_TRY(check_candidate(options, &batch, i, report, err));
  return SD_OK;
}
