#include "fuzz/engine/process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/personality.h>
#include <sys/resource.h>

#include "fuzz/support/protocol.h"
#include "process/interrupt.h"
#include "process/scratch.h"
#include "runtime/defect.h"

enum {
  OUTPUT_KEPT_BYTES = 256 << 10,
  READ_BYTES = 64 << 10,
  READS_MAX = 8,
  LAST_WORDS_BYTES = 500
};
static const double tick_s = 0.2;

static char temp_folder[PATH_MAX];

sd_status sd_fuzz_prepare_processes(sd_error *err) {
  sd_interrupt_catch();
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  // Sanitizers of clang 14 crash at random where vm.mmap_rnd_bits is 32. A container may refuse.
  int persona = personality(0xffffffff);
  if (persona >= 0) personality((unsigned long)persona | ADDR_NO_RANDOMIZE);
  return *temp_folder ? SD_OK : sd_scratch_dir("targets", temp_folder, err);
}

static void add_sanitizer_options(sd_strings *env, const char *variable, const char *preferred,
                                  const char *required) {
  const char *users = getenv(variable);
  sd_strings_add(env, "%s=%s:%s:%s", variable, preferred, users ? users : "", required);
}

void sd_fuzz_environment(const sd_conditions *conditions, sd_fuzz_purpose purpose,
                         sd_strings *env) {
  static const char *const required[] = {
      [SD_PURPOSE_FUZZ] = "log_path=stderr",
      [SD_PURPOSE_FUZZ_AFL] = "abort_on_error=1:symbolize=0:leak_check_at_exit=0",
      [SD_PURPOSE_COMPARE] = "log_path=stderr:color=never:symbolize=0",
      [SD_PURPOSE_EXPLAIN] = "log_path=stderr:color=never:symbolize=1"};
  bool is_fuzzing = purpose == SD_PURPOSE_FUZZ || purpose == SD_PURPOSE_FUZZ_AFL;
  SD_AUTO_FREE char *common =
      sd_format("handle_abort=1:handle_sigill=1:max_allocation_size_mb=%" PRId64 "%s%s",
                conditions->memory_mb_max, is_fuzzing ? ":malloc_context_size=4" : "",
                // Drivers keep memory until the process ends; the count of live objects remains.
                conditions->device ? ":detect_leaks=0" : "");
  SD_AUTO_FREE char *address = sd_format("%s%s", common, is_fuzzing ? ":quarantine_size_mb=8" : "");
  SD_AUTO_FREE char *thread = sd_format("%s:halt_on_error=1", common);
  add_sanitizer_options(env, "ASAN_OPTIONS", address, required[purpose]);
  add_sanitizer_options(env, "TSAN_OPTIONS", thread, required[purpose]);
  // Left unset, these two get AFL++'s values, which also override the common options of ASan.
  add_sanitizer_options(env, "LSAN_OPTIONS", "", required[purpose]);
  add_sanitizer_options(env, "UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=1",
                        required[purpose]);
  sd_strings_add(env, "TMPDIR=%s", temp_folder);
  sd_strings_add(env, MRT_DEFECT_VARIABLE "=%s", conditions->defect ? conditions->defect : "");
  sd_strings_add(env, SD_FUZZ_DEVICE_VARIABLE "=%s", conditions->device ? conditions->device : "");
  // While fuzzing, it would take the signals on which libFuzzer saves the input.
  sd_strings_add(env, "PYTHONFAULTHANDLER=%s", is_fuzzing ? "" : "1");
  if (purpose == SD_PURPOSE_EXPLAIN) sd_strings_add(env, SD_FUZZ_TRACE_VARIABLE "=1");
}

void sd_fuzz_process_free(sd_fuzz_process *process) {
  if (!process->job) return;
  sd_job_free(process->job);
  sd_close(&process->output_fd);
  sd_buffer_free(&process->output);
  *process = (sd_fuzz_process){0};
}

sd_status sd_fuzz_process_start(sd_spawn_options options, int64_t memory_mb_max,
                                sd_fuzz_process *out, sd_error *err) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return sd_fail_errno(err, "cannot make a pipe");
  SD_AUTO_FD read_end = ends[0];
  SD_AUTO_FD write_end = ends[1];
  if (fcntl(read_end, F_SETFL, O_NONBLOCK) != 0) return sd_fail_errno(err, "cannot make a pipe");
  if (options.stdin_fd == SD_FD_INHERIT) options.stdin_fd = SD_FD_NULL;
  if (options.stdout_fd == SD_FD_INHERIT) options.stdout_fd = write_end;
  options.stderr_fd = write_end;
  options.die_with_parent = true;
  options.own_group = true; // Ctrl-C reaches only us, and we stop it in good order
  SD_TRY(sd_job_start(&options, &out->job, err));
  out->output_fd = sd_move_fd(&read_end);
  out->memory_mb_max = memory_mb_max;
  out->next_memory_check = sd_deadline_in(tick_s);
  return SD_OK;
}

static void forget_old_output(sd_fuzz_process *process) {
  if (process->output.size < 2 * OUTPUT_KEPT_BYTES) return;
  size_t excess = process->output.size - OUTPUT_KEPT_BYTES;
  sd_buffer_consume(&process->output, excess);
  process->unread_offset -= excess < process->unread_offset ? excess : process->unread_offset;
}

static void read_output(sd_fuzz_process *process) {
  forget_old_output(process);
  for (int reads = 0; process->output_fd >= 0 && reads < READS_MAX; reads++) {
    uint8_t *room = sd_must(sd_buffer_reserve(&process->output, READ_BYTES));
    ssize_t got = read(process->output_fd, room, READ_BYTES);
    if (got == 0) sd_close(&process->output_fd);
    if (got <= 0) break;
    // The output is searched as a string.
    for (ssize_t i = 0; i < got; i++) room[i] = room[i] ? room[i] : ' ';
    sd_buffer_commit(&process->output, (size_t)got);
  }
}

// A limit on address space would stop sanitizers from starting, so resident memory is watched.
static void enforce_memory_limit(sd_fuzz_process *process) {
  process->next_memory_check = sd_deadline_in(tick_s);
  uint64_t pages_max = ((uint64_t)process->memory_mb_max << 20) / (uint64_t)getpagesize();
  SD_AUTO_PIDS members = {0};
  sd_job_members(process->job, &members);
  SD_EACH(pid, &members) {
    sd_proc_stat stat;
    if (!sd_proc_read_stat(*pid, &stat) || stat.resident_pages <= pages_max) continue;
    // On SIGABRT libFuzzer stops the input and saves it. Its own limit lets the input run on.
    bool is_engine = !process->is_strict && *pid == sd_job_pid(process->job);
    if (!is_engine || stat.resident_pages > 2 * pages_max) kill(*pid, SIGKILL);
    else if (!process->was_over_memory) kill(*pid, SIGABRT);
    process->was_over_memory = true;
  }
}

bool sd_fuzz_process_step(sd_fuzz_process *process, sd_deadline deadline) {
  struct pollfd events[] = {{.fd = process->output_fd, .events = POLLIN},
                            {.fd = sd_job_fd(process->job), .events = POLLIN}};
  poll(events, SD_COUNT(events),
       sd_deadline_poll_ms(sd_deadline_min(deadline, process->next_memory_check)));
  bool exited = sd_job_exited(process->job);
  if (exited) sd_job_end(process->job);
  else if (sd_deadline_passed(process->next_memory_check)) enforce_memory_limit(process);
  read_output(process);
  return !exited;
}

char *sd_fuzz_process_line(sd_fuzz_process *process) {
  const char *start = sd_buffer_text(&process->output) + process->unread_offset;
  const char *end = memchr(start, '\n', process->output.size - process->unread_offset);
  if (!end) return NULL;
  process->unread_offset += (size_t)(end - start) + 1;
  return sd_must(strndup(start, (size_t)(end - start)));
}

char *sd_fuzz_process_last_words(const sd_fuzz_process *process) {
  const char *next = sd_buffer_text(&process->output);
  if (process->output.size > LAST_WORDS_BYTES) {
    next += process->output.size - LAST_WORDS_BYTES;
    if (strchr(next, '\n')) next = strchr(next, '\n');
  }
  SD_AUTO_BUFFER words = {0};
  for (bool after_space = true; *next; next++) {
    if (next[0] == '\x1b' && next[1] == '[') {
      next += 2 + strspn(next + 2, "0123456789;?");
      if (!*next) break;
      continue;
    }
    bool is_space = *next == ' ' || *next == '\n' || *next == '\t';
    if (!is_space || !after_space) sd_buffer_append(&words, is_space ? " " : next, 1);
    after_space = is_space;
  }
  return sd_format("%s", words.size ? sd_buffer_text(&words) : "(no output)");
}

sd_status sd_fuzz_run_to_end(sd_spawn_options options, int64_t memory_mb_max, sd_error *err) {
  SD_AUTO_FUZZ_PROCESS process = {0};
  SD_TRY(sd_fuzz_process_start(options, memory_mb_max, &process, err));
  while (sd_fuzz_process_step(&process, SD_NO_DEADLINE))
    if (sd_interrupted()) return sd_fail(err, SD_INTERRUPTED, "interrupted");
  int wait_status = sd_job_wait_status(process.job);
  if (wait_status == 0) return SD_OK;
  SD_AUTO_FREE char *words = sd_fuzz_process_last_words(&process);
  return sd_fail(err, SD_FAILED, "%s %s: %s", options.argv[0], sd_describe_exit(wait_status).text,
                 words);
}

sd_status sd_fuzz_run_into(sd_spawn_options options, const char *path, size_t size_max,
                           sd_buffer *out, sd_error *err) {
  SD_AUTO_FD fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (fd < 0) return sd_fail_errno(err, "cannot write %s", path);
  options.stdout_fd = fd;
  SD_TRY(sd_fuzz_run_to_end(options, SD_USUAL_MEMORY_MB, err));
  return sd_read_file(path, size_max, out, err);
}
