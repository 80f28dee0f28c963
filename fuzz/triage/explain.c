#include "fuzz/triage/explain.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "fuzz/engine/engine.h"
#include "fuzz/support/protocol.h"
#include "fuzz/triage/traceback.h"
#include "leak/memcheck/sanitizer.h"
#include "watch/subcommand.h"

enum { STEPS_SHOWN = 200, INPUT_BYTES_SHOWN = 64, HANG_OUTPUT_BYTES = 256 << 10 };
// How many input timeouts an input gets to show that it is only slow.
static const double slow_factor = 3;

void sd_explanation_free(sd_explanation *explanation) {
  sd_finding_free(explanation->finding);
  sd_buffer_free(&explanation->output);
  *explanation = (sd_explanation){0};
}

static sd_finding *take_first_error(sd_report *report) {
  SD_EACH(finding, &report->findings) {
    if ((*finding)->level != SD_LEVEL_ERROR) continue;
    sd_finding *taken = *finding;
    *finding = report->findings.items[--report->findings.count];
    return taken;
  }
  return NULL;
}

// The frames inside sd_fuzz_fail and sd_fuzz_fail_call are the same for every oracle.
static void add_oracle_stack(sd_finding *finding, const sd_stack *aborted) {
  static const char failing[] = "sd_fuzz_fail";
  SD_AUTO_STACK stack = {.pid = aborted->pid, .tid = aborted->tid};
  SD_EACH(frame, &aborted->frames) {
    sd_stack_add_frame(&stack, frame);
    if (!frame->function || strncmp(frame->function, failing, strlen(failing)) != 0) continue;
    sd_stack_free(&stack);
  }
  sd_finding_add_stack(finding, &stack, "the oracle failed here");
}

static sd_finding *oracle_finding(const sd_subject *subject, const char *output,
                                  const sd_finding *aborted) {
  SD_AUTO_FREE char *kind = sd_marked_line(&output, SD_FUZZ_KIND_MARK);
  SD_AUTO_FREE char *rule = sd_marked_line(&output, SD_FUZZ_RULE_MARK);
  SD_AUTO_FREE char *seen = sd_marked_line(&output, SD_FUZZ_SEEN_MARK);
  if (!kind || !rule || !seen) return NULL;
  sd_finding *finding = sd_finding_new(kind, SD_LEVEL_ERROR, SD_PROVEN);
  sd_fingerprint_add(finding, rule);
  sd_fingerprint_add(finding, subject->name);
  finding->summary = sd_format("In %s, %s.", subject->name, seen);
  sd_strings_add(&finding->seen, "an oracle of the target failed: %s", seen);
  finding->advice = sd_copy_text("Follow the steps: the last one broke a rule that holds in any "
                                 "correct runtime.");
  if (aborted && aborted->stacks.count) add_oracle_stack(finding, aborted->stacks.items);
  return finding;
}

static void add_steps(sd_finding *finding, const char *output) {
  json_t *steps = sd_json_set(finding->details, "steps", json_array());
  for (char *step; (step = sd_marked_line(&output, SD_FUZZ_STEP_MARK)); free(step)) {
    sd_json_append(steps, sd_json_string(step));
    if (json_array_size(steps) > STEPS_SHOWN) json_array_remove(steps, 0);
  }
  for (size_t i = 0; i < json_array_size(steps); i++)
    sd_strings_add(&finding->seen, "step %zu: %s", i + 1,
                   json_string_value(json_array_get(steps, i)));
}

// Two programs of a user may well have functions of the same names.
static sd_finding *completed(sd_finding *finding, const sd_subject *subject, const char *output) {
  if (!finding) return NULL;
  if (!subject->is_installed) sd_fingerprint_add(finding, subject->name);
  add_steps(finding, output);
  return finding;
}

// The callers of the entry point differ between engines, and would split one cause in two.
static void copy_without_engine_frames(const char *line, sd_buffer *out) {
  static const char entry[] = " in LLVMFuzzerTestOneInput";
  bool is_in_engine = false;
  for (size_t size; *line; line += size) {
    size = strcspn(line, "\n");
    size += line[size] == '\n';
    bool is_frame = line[strspn(line, " ")] == '#';
    if (!is_frame || !is_in_engine) sd_buffer_append(out, line, size);
    is_in_engine = is_frame && (is_in_engine || memmem(line, size, entry, strlen(entry)));
  }
}

sd_finding *sd_finding_from_output(const sd_subject *subject, const char *output) {
  SD_AUTO(sd_report) *report = sd_report_new("fuzz");
  SD_AUTO_BUFFER trimmed = {0};
  copy_without_engine_frames(output, &trimmed);
  sd_sanitizer_read(sd_buffer_bytes(&trimmed), report);
  SD_AUTO(sd_finding) *reported = take_first_error(report);
  sd_finding *finding = oracle_finding(subject, output, reported);
  if (!finding) finding = sd_finding_from_exception(output);
  bool has_native_stack = reported && reported->stacks.count;
  if (!finding && !has_native_stack) finding = sd_finding_from_fatal_error(output);
  return completed(finding ? finding : SD_MOVE(reported), subject, output);
}

static sd_finding *bare_finding(const sd_run_setup *setup, const char *kind, sd_level level,
                                const char *cause) {
  sd_finding *finding = sd_finding_new(kind, level, SD_PROVEN);
  sd_fingerprint_add(finding, cause);
  if (setup->subject->is_installed) sd_fingerprint_add(finding, setup->subject->name);
  finding->summary = sd_format("%s %s.", setup->subject->name, cause);
  return finding;
}

static sd_finding *finding_of_attempt(const sd_run_setup *setup, const sd_attempt *attempt) {
  const char *output = sd_buffer_text(&attempt->output);
  sd_finding *finding = sd_finding_from_output(setup->subject, output);
  if (finding) return finding;
  if (attempt->outcome == SD_OVER_MEMORY) {
    finding = bare_finding(setup, "crash", SD_LEVEL_ERROR, "ran out of memory");
    sd_strings_add(&finding->seen, "it was killed for using more than %" PRId64 " MB",
                   setup->conditions->memory_mb_max);
    finding->advice = sd_copy_text("Bound what an input can allocate, or raise --max-memory-mb.");
  } else {
    finding =
        bare_finding(setup, "crash", SD_LEVEL_ERROR, sd_describe_exit(attempt->wait_status).text);
    sd_strings_add(&finding->seen, "no sanitizer reported why");
    finding->advice = sd_copy_text("Build it with -g -fsanitize=address to get a stack.");
  }
  return completed(finding, setup->subject, output);
}

static sd_status run_diagnosis(const sd_run_setup *setup, const char *path, double startup_s,
                               sd_report **report, sd_buffer *output, sd_error *err) {
  double timeout_s = setup->conditions->input_timeout_s;
  SD_AUTO_STRINGS words = {0};
  sd_strings_add(&words, "hang");
  sd_strings_add(&words, "--stall=%g", fmin(timeout_s, 2));
  sd_strings_add(&words, "--timeout=%g", slow_factor * (timeout_s + startup_s));
  sd_strings_add(&words, "--");
  sd_attempt_command(setup, path, &words);
  SD_AUTO_STRINGS env = {0};
  sd_fuzz_environment(setup->conditions, SD_PURPOSE_EXPLAIN, &env);
  sd_strings_add(&env, "LSAN_OPTIONS=detect_leaks=0"); // it fails under a tracer
  SD_AUTO(sd_subcommand) *diagnosis = NULL;
  SD_TRY(
      sd_subcommand_start(sd_strings_argv(&words), NULL, sd_strings_argv(&env), &diagnosis, err));
  if (!sd_job_wait(sd_subcommand_job(diagnosis), SD_NO_DEADLINE))
    return sd_fail(err, SD_INTERRUPTED, "interrupted");
  *report = sd_subcommand_finish(diagnosis);
  sd_subcommand_output(diagnosis, HANG_OUTPUT_BYTES, output);
  return SD_OK;
}

static sd_finding *late_finding(const sd_run_setup *setup, const sd_report *report,
                                double startup_s) {
  double seconds = report->seconds - startup_s;
  if (seconds < setup->conditions->input_timeout_s) return NULL;
  bool ended = sd_report_verdict(report) != SD_VERDICT_INCONCLUSIVE;
  sd_finding *finding =
      ended ? bare_finding(setup, "timeout", SD_LEVEL_WARNING, "is slow, but not stuck")
            : bare_finding(setup, "timeout", SD_LEVEL_ERROR, "ran out of time");
  if (!ended) finding->certainty = SD_SUSPECTED;
  sd_strings_add(&finding->seen, "the input ran for %.1f s, and the limit is %g s", seconds,
                 setup->conditions->input_timeout_s);
  sd_strings_add_all(&finding->seen, sd_strings_argv(&report->unseen));
  finding->advice =
      sd_copy_text("Bound the work that an input can ask for, or raise --input-timeout.");
  return finding;
}

sd_status sd_explain_hang(const sd_run_setup *setup, const char *path, sd_explanation *out,
                          sd_error *err) {
  sd_explanation_free(out);
  SD_AUTO(sd_report) *report = NULL;
  SD_AUTO_ATTEMPT start = {0};
  if (setup->subject->is_script)
    SD_TRY(sd_attempt_run(setup, path, SD_PURPOSE_COMPARE, 0, &start, err));
  SD_TRY(run_diagnosis(setup, path, start.startup_s, &report, &out->output, err));
  sd_finding *finding = take_first_error(report);
  if (!finding && !report->failure) finding = late_finding(setup, report, start.startup_s);
  if (!finding && report->unseen.count)
    return sd_fail(err, SD_FAILED, "cannot diagnose a hang: %s", report->unseen.items[0]);
  out->finding = completed(finding, setup->subject, sd_buffer_text(&out->output));
  out->is_hang = finding != NULL;
  return SD_OK;
}

sd_status sd_explain(const sd_run_setup *setup, const char *path, sd_explanation *out,
                     sd_error *err) {
  sd_explanation_free(out);
  SD_AUTO_ATTEMPT attempt = {0};
  SD_TRY(sd_attempt_run(setup, path, SD_PURPOSE_EXPLAIN, setup->conditions->input_timeout_s,
                        &attempt, err));
  if (attempt.outcome == SD_OVER_TIME) {
    SD_TRY(sd_explain_hang(setup, path, out, err));
    // A crash that comes after the timeout is a crash all the same.
    if (!out->finding)
      out->finding = sd_finding_from_output(setup->subject, sd_buffer_text(&out->output));
    return SD_OK;
  }
  if (attempt.outcome != SD_PASSED) out->finding = finding_of_attempt(setup, &attempt);
  sd_buffer_append(&out->output, attempt.output.data, attempt.output.size);
  return SD_OK;
}

void sd_finding_move_input(sd_finding *finding, const char *path) {
  sd_set_text(&finding->input, "%s", path);
  SD_AUTO_STRINGS words = {0};
  sd_strings_add_all(&words, (const char *[]){"shakedown", "fuzz", "repro", finding->input, NULL});
  sd_json_read_strings(json_object_get(finding->details, "repro_options"), &words);
  SD_AUTO_BUFFER command = {0};
  sd_append_command(&command, sd_strings_argv(&words));
  sd_set_text(&finding->repeat, "%s", sd_buffer_text(&command));
}

static void set_repro_options(sd_finding *finding, const sd_conditions *conditions) {
  SD_AUTO_STRINGS options = {0};
  if (conditions->defect)
    sd_strings_add_all(&options, (const char *[]){"--defect", conditions->defect, NULL});
  if (conditions->device)
    sd_strings_add_all(&options, (const char *[]){"--device", conditions->device, NULL});
  if (conditions->input_timeout_s != sd_usual_input_timeout_s(conditions->device))
    sd_strings_add(&options, "--input-timeout=%g", conditions->input_timeout_s);
  if (conditions->memory_mb_max != SD_USUAL_MEMORY_MB)
    sd_strings_add(&options, "--max-memory-mb=%" PRId64, conditions->memory_mb_max);
  sd_json_set(finding->details, "repro_options", sd_json_strings(sd_strings_argv(&options)));
}

void sd_finding_set_input(sd_finding *finding, const sd_run_setup *setup, const char *path,
                          sd_bytes input) {
  const sd_subject *subject = setup->subject;
  sd_json_set_text(finding->details, "target", subject->name);
  sd_json_set_text(finding->details, "engine", sd_engines[setup->engine]->name);
  if (!subject->is_installed)
    sd_json_set_text(finding->details, "program", subject->programs[setup->engine]);
  set_repro_options(finding, setup->conditions);
  sd_finding_move_input(finding, path);
  // The process that failed is long gone.
  finding->culprit_pid = 0;
  sd_set_text(&finding->culprit_name, "%s", subject->name);

  SD_AUTO_BUFFER shown = {0};
  bool is_cut = input.size > INPUT_BYTES_SHOWN;
  sd_append_printable(&shown, (sd_bytes){input.data, is_cut ? INPUT_BYTES_SHOWN : input.size},
                      false);
  sd_strings_add(&finding->seen, "the input has %zu byte%s: \"%s\"%s", input.size,
                 input.size == 1 ? "" : "s", sd_buffer_text(&shown), is_cut ? "..." : "");
}
