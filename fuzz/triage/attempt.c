#include "fuzz/triage/attempt.h"

#include <sys/wait.h>

#include "fuzz/corpus/files.h"
#include "fuzz/engine/engine.h"
#include "fuzz/support/protocol.h"
#include "fuzz/triage/traceback.h"
#include "process/interrupt.h"

enum { SIGNATURE_FRAMES = 8 };
// A sanitizer that has started its report is given time to look up the names.
static const double report_patience_s = 60;
// Atheris rewrites the bytecode of what it imports, which for a large library takes minutes.
static const double startup_patience_s = 600;

void sd_attempt_free(sd_attempt *attempt) {
  sd_buffer_free(&attempt->output);
  *attempt = (sd_attempt){0};
}

char *sd_marked_line(const char **cursor, const char *mark) {
  const char *start = strstr(*cursor, mark);
  if (!start) return NULL;
  start += strlen(mark);
  *cursor = start + strcspn(start, "\n");
  return sd_must(strndup(start, (size_t)(*cursor - start)));
}

static bool takes_file(const sd_run_setup *setup) {
  return setup->engine != SD_AFL || !setup->subject->reads_standard_input;
}

void sd_attempt_command(const sd_run_setup *setup, const char *path, sd_strings *argv) {
  if (!takes_file(setup))
    sd_strings_add_all(argv, (const char *[]){"sh", "-c", "exec \"$0\" <\"$1\"", NULL});
  sd_strings_add(argv, "%s", setup->subject->programs[setup->engine]);
  sd_engines[setup->engine]->add_rerun_options(setup->conditions, argv);
  sd_strings_add(argv, "%s%s", path[0] == '/' ? "" : "./", path);
}

static bool is_reporting(const sd_buffer *output) {
  const char *text = sd_buffer_text(output);
  return strstr(text, "==ERROR: ") || strstr(text, "== ERROR: ") ||
         strstr(text, "runtime error: ") || strstr(text, SD_FUZZ_KIND_MARK);
}

static sd_attempt_outcome outcome_of(const sd_run_setup *setup, const sd_fuzz_process *process) {
  int wait_status = sd_job_wait_status(process->job);
  if (process->was_over_memory) return SD_OVER_MEMORY;
  // A program with its own main may refuse an input by its exit status.
  if (!takes_file(setup) && WIFEXITED(wait_status) && !is_reporting(&process->output))
    return SD_PASSED;
  return wait_status == 0 ? SD_PASSED : SD_CRASHED;
}

static bool is_script(const sd_run_setup *setup) {
  return setup->engine == SD_LIBFUZZER && setup->subject->is_script;
}

// Returns how long it took.
static double await_startup(sd_fuzz_process *process) {
  int64_t start_ns = sd_now_ns();
  sd_deadline deadline = sd_deadline_in(startup_patience_s);
  while (!strstr(sd_buffer_text(&process->output), "\nRunning: ") && !sd_interrupted() &&
         !sd_deadline_passed(deadline) && sd_fuzz_process_step(process, deadline)) {
  }
  return sd_seconds_since(start_ns);
}

sd_status sd_attempt_run(const sd_run_setup *setup, const char *path, sd_fuzz_purpose purpose,
                         double patience_s, sd_attempt *out, sd_error *err) {
  SD_AUTO_STRINGS argv = {0};
  SD_AUTO_STRINGS env = {0};
  sd_attempt_command(setup, path, &argv);
  sd_fuzz_environment(setup->conditions, purpose, &env);
  sd_spawn_options options = {.argv = sd_strings_argv(&argv),
                              .env = sd_strings_argv(&env),
                              .stdout_fd = is_script(setup) ? SD_FD_INHERIT : SD_FD_NULL};
  SD_AUTO_FUZZ_PROCESS process = {0};
  SD_TRY(sd_fuzz_process_start(options, setup->conditions->memory_mb_max, &process, err));
  process.is_strict = true;
  if (is_script(setup)) out->startup_s = await_startup(&process);
  sd_deadline deadline = sd_deadline_in(patience_s);
  bool extended = false;
  while (out->outcome != SD_OVER_TIME && sd_fuzz_process_step(&process, deadline)) {
    if (sd_interrupted()) return sd_fail(err, SD_INTERRUPTED, "interrupted");
    if (!sd_deadline_passed(deadline)) continue;
    if (extended || !is_reporting(&process.output)) out->outcome = SD_OVER_TIME;
    deadline = sd_deadline_in(report_patience_s);
    extended = true;
  }
  if (out->outcome != SD_OVER_TIME) out->outcome = outcome_of(setup, &process);
  out->wait_status = sd_job_wait_status(process.job);
  sd_buffer_append(&out->output, process.output.data, process.output.size);

  const char *cursor = sd_buffer_text(&out->output);
  SD_AUTO_FREE char *reason = sd_marked_line(&cursor, SD_FUZZ_UNABLE_MARK);
  if (reason) return sd_fail(err, SD_ABSENT, "%s cannot run: %s", setup->subject->name, reason);
  return SD_OK;
}

sd_status sd_check_can_run(const sd_run_setup *setup, sd_error *err) {
  SD_AUTO_FREE char *folder = sd_format("%s/seeds", setup->subject->corpora);
  SD_AUTO_STRINGS seeds = {0};
  sd_list_inputs(folder, &seeds);
  // AFL++'s programs skip an empty file.
  const char *path = seeds.count ? seeds.items[0] : "/dev/null";
  SD_AUTO_ATTEMPT attempt = {0};
  return sd_attempt_run(setup, path, SD_PURPOSE_COMPARE, setup->conditions->input_timeout_s,
                        &attempt, err);
}

uint64_t sd_attempt_signature(const sd_attempt *attempt) {
  uint64_t hash = SD_HASH_START + attempt->outcome;
  if (attempt->outcome != SD_CRASHED) return hash;
  const char *text = sd_buffer_text(&attempt->output), *cursor = text;
  SD_AUTO_FREE char *rule = sd_marked_line(&cursor, SD_FUZZ_RULE_MARK);
  if (rule) return sd_hash(hash, sd_bytes_of(rule));
  SD_AUTO(sd_finding) *exception = sd_finding_from_exception(text);
  if (exception) return exception->fingerprint;
  SD_AUTO(sd_finding) *fatal = sd_finding_from_fatal_error(text);
  if (fatal) hash += fatal->fingerprint;

  hash ^= (uint64_t)attempt->wait_status << 8;
  // The first word after "AddressSanitizer: " names the error, unless it is a count of bytes.
  SD_AUTO_FREE char *error = sd_marked_line(&cursor, "Sanitizer: ");
  if (error) hash = sd_hash(hash, (sd_bytes){(uint8_t *)error, strcspn(error, " 0123456789")});
  // A frame without a name ends in "(module+0x1234)".
  for (int frame = 0; frame < SIGNATURE_FRAMES && (text = strstr(text, "+0x")); frame++, text++)
    hash = sd_hash(hash, (sd_bytes){(const uint8_t *)text, strcspn(text, ")\n")});
  return hash;
}
