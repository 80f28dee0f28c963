#include "leak/memcheck/memcheck.h"

#include <dirent.h>
#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <sys/personality.h>
#include <sys/wait.h>

#include "leak/binary.h"
#include "leak/memcheck/checkers.h"
#include "leak/memcheck/diagnostic.h"
#include "leak/memcheck/sanitizer.h"
#include "leak/memcheck/valgrind_xml.h"
#include "process/scratch.h"
#include "report/wording.h"
#include "watch/watch.h"

enum { LOG_SIZE_MAX = 1 << 30, MESSAGE_MAX = 200 };
// Workers that are told to stop as the command ends need a moment for their search for lost blocks.
static const double stragglers_s = 2;
static const double first_progress_s = 10, progress_gap_max_s = 900;

typedef struct run {
  const char *const *argv;
  bool is_sanitized; // the command's own program
  sd_report *report;
  sd_watch *watch;
  const sd_job *job;
  int64_t start_ns;
  double progress_due_s;
  char folder[PATH_MAX];
  unsigned files_kept;
  size_t programs, unfinished;
  pid_t root;
  sd_sanitizer_reader *errors;
  char line[1024]; // of standard error
  size_t line_size;
  bool root_checked, bad_suppressions;
  char unknown_instruction[MESSAGE_MAX], last_complaint[MESSAGE_MAX]; // in Valgrind's words
} run;

// After exec, Valgrind starts the file of the same pid afresh. Moving each file aside as soon as it
// appears keeps what was found before.
static void move_new_files_aside(run *self) {
  DIR *entries = opendir(self->folder);
  if (!entries) return;
  for (struct dirent *entry = readdir(entries); entry; entry = readdir(entries)) {
    if (fnmatch("[0-9]*.xml", entry->d_name, 0) != 0) continue;
    SD_AUTO_FREE char *name = sd_format("kept/%08u.xml", self->files_kept++);
    renameat(dirfd(entries), entry->d_name, dirfd(entries), name);
  }
  closedir(entries);
}

// Copies the line from `words` on, if it has them.
static bool find_message(const char *line, const char *words, char out[MESSAGE_MAX]) {
  const char *found = strstr(line, words);
  if (found) snprintf(out, MESSAGE_MAX, "%s", found);
  return found;
}

// When Valgrind itself gives up, the XML just looks like a killed process's.
static void note_trouble(run *self, const char *line) {
  static const char rebuild[] = "Build with -gdwarf-4, or with -fsanitize=address";
  static const struct {
    const char *words, *who, *remedy;
  } rows[] = {{"valgrind: the 'impossible'", "Valgrind", rebuild},
              {"valgrind: m_", "Valgrind", rebuild},
              {"Valgrind: I can't recover", "Valgrind", rebuild},
              {"Valgrind's memory management", "Valgrind", "Give it more memory or address space"},
              {"valgrind: mmap(", "Valgrind", "Give it more memory or address space"},
              {"PYTHONMALLOC: unknown allocator", "Python",
               "A free-threaded Python needs its own allocator: set PYTHONMALLOC=default"}};
  char message[MESSAGE_MAX];
  self->bad_suppressions |= find_message(line, "== FATAL: in suppressions file", message);
  find_message(line, "vex amd64->IR: unhandled", self->unknown_instruction);
  find_message(line, "valgrind: ", self->last_complaint);
  for (size_t i = 0; i < SD_COUNT(rows); i++)
    if (find_message(line, rows[i].words, message))
      sd_say_once(&self->report->unseen, "%s gave up: %s\n  %s", rows[i].who, message,
                  rows[i].remedy);
}

static sd_status prepare(void *context, sd_watch *watch, sd_strings *environment, sd_error *err) {
  run *self = context;
  self->watch = watch;
  sd_checker_environment(self->argv, self->folder, environment, self->report);
  // Older sanitizers crash at random where vm.mmap_rnd_bits is 32. A container may refuse this.
  int persona = personality(0xffffffff);
  if (persona >= 0) personality((unsigned long)persona | ADDR_NO_RANDOMIZE);
  SD_AUTO_FREE char *kept = sd_format("%s/kept", self->folder);
  return sd_make_dirs(kept, err);
}

static void start(void *context, const sd_job *job) {
  run *self = context;
  self->job = job;
  self->root = sd_job_pid(job);
  self->errors = sd_sanitizer_reader_new(self->report);
  self->start_ns = sd_now_ns();
  self->progress_due_s = first_progress_s;
}

// The watch shows a terminal its progress. Under Valgrind a log needs that too, or it looks hung.
static void show_progress(run *self) {
  double seconds = sd_seconds_since(self->start_ns);
  if (seconds < self->progress_due_s || !self->files_kept || isatty(STDERR_FILENO)) return;
  self->progress_due_s = seconds + fmin(2 * seconds, progress_gap_max_s);
  SD_AUTO_FREE char *time = sd_describe_seconds(round(seconds));
  SD_AUTO_FREE char *line =
      sd_format("shakedown: still running under Valgrind, which is slow; %s, %u process%s so far\n",
                time, self->files_kept, self->files_kept == 1 ? "" : "es");
  sd_watch_say(self->watch, line);
}

// Valgrind takes far longer than this to start a program.
static sd_tick tick(void *context) {
  move_new_files_aside(context);
  show_progress(context);
  return (sd_tick){sd_deadline_in(0.01)};
}

// Some sanitizers write to standard error whatever they are told, so that is read too.
static void read_errors(void *context, const sd_news *news) {
  run *self = context;
  sd_sanitizer_reader_feed(self->errors, news->output[0]);
  // Valgrind writes a line in several pieces.
  for (size_t i = 0; i < news->output[0].size; i++) {
    char next = (char)news->output[0].data[i];
    if (next == '\n') {
      self->line[self->line_size] = '\0';
      self->line_size = 0;
      note_trouble(self, self->line);
    } else if (self->line_size < sizeof self->line - 1) {
      self->line[self->line_size++] = next;
    }
  }
}

// If not, the report says why.
static bool can_check(run *self, const char *program) {
  char path[PATH_MAX];
  sd_error ignored;
  if (!program || sd_find_program(program, path, &ignored) != SD_OK) return true;
  sd_binary_kind kind = sd_binary_inspect(path);
  if (kind == SD_BINARY_ORDINARY) return true;
  sd_say_once(&self->report->unseen,
              kind == SD_BINARY_STATIC
                  ? "%s is linked statically, so Valgrind cannot follow its heap\n  Link it "
                    "dynamically, or leave it out with --skip"
                  : "%s is built with a sanitizer, and cannot run under Valgrind\n  Use --tool "
                    "sanitizer, or leave it out with --skip",
              program);
  return false;
}

static void read_xml(run *self, sd_bytes text) {
  // In a static program Valgrind takes the C library's own tricks for errors.
  SD_AUTO(sd_report) *trial = sd_report_new("memcheck");
  sd_valgrind_process process = sd_valgrind_read(text, trial);
  self->programs += process.pid != 0;
  self->unfinished += process.pid && !process.finished;
  self->root_checked |= process.pid == self->root && process.started;
  if (can_check(self, process.program) && (trial->findings.count || trial->notes.count))
    free(sd_valgrind_read(text, self->report).program);
  free(process.program);
}

static void read_folder(run *self, const char *name) {
  SD_AUTO_FREE char *folder = sd_format("%s/%s", self->folder, name);
  SD_AUTO_FREE struct dirent **entries = NULL;
  int count = scandir(folder, &entries, NULL, versionsort);
  for (int i = 0; i < count; i++) {
    SD_AUTO_FREE char *path = sd_format("%s/%s", folder, entries[i]->d_name);
    bool is_file = entries[i]->d_name[0] != '.' && strchr(entries[i]->d_name, '.');
    SD_AUTO_BUFFER text = {0};
    sd_error err;
    free(entries[i]);
    if (!is_file) continue;
    if (sd_read_file(path, LOG_SIZE_MAX, &text, &err) != SD_OK)
      sd_strings_add(&self->report->unseen, "%s", err.message);
    else if (fnmatch("*.xml", path, 0) == 0) read_xml(self, sd_buffer_bytes(&text));
    else sd_sanitizer_read(sd_buffer_bytes(&text), self->report);
  }
}

// Valgrind raises SIGILL for an instruction that the processor has and it lacks.
static void excuse_unknown_instruction(const run *self) {
  sd_findings *findings = &self->report->findings;
  size_t kept = 0;
  SD_EACH(finding, findings) {
    bool is_illegal = false;
    SD_EACH(fact, &(*finding)->seen) is_illegal |= strcmp(*fact, "killed by SIGILL") == 0;
    if (!is_illegal) {
      findings->items[kept++] = *finding;
      continue;
    }
    sd_say_once(&self->report->unseen,
                "Valgrind gave up: %s\n  Build without AVX-512 and -march=native, or with "
                "-fsanitize=address",
                self->unknown_instruction);
    sd_finding_free(*finding);
  }
  findings->count = kept;
}

static void conclude_valgrind(const run *self, sd_checker checker) {
  sd_report *report = self->report;
  bool helgrind = checker == SD_CHECKER_HELGRIND;
  sd_set_text(&report->summary, "%s checked %zu process%s.", helgrind ? "Helgrind" : "Memcheck",
              self->programs, self->programs == 1 ? "" : "es");
  if (*self->unknown_instruction) excuse_unknown_instruction(self);
  if (!self->root_checked && !report->unseen.count)
    sd_strings_add(&report->unseen,
                   "Valgrind did not start the command%s%s\n  Check the suppressions and options, "
                   "and that any --timeout leaves it time",
                   *self->last_complaint ? ": " : "", self->last_complaint);
  if (self->unfinished && !helgrind)
    sd_strings_add(&report->notes,
                   "%zu of the processes were killed or called exec, so they were not searched for "
                   "lost blocks; shakedown leak needs no exit",
                   self->unfinished);
}

static void finish(void *context, sd_ending ending, sd_report *report) {
  run *self = context;
  sd_sanitizer_reader_finish(SD_MOVE(self->errors));
  move_new_files_aside(self);
  read_folder(self, "kept");
  read_folder(self, ".");
  if (!self->is_sanitized || ending != SD_ENDING_EXIT) return;
  // A sanitizer that has started reports every SIGSEGV, and then exits.
  int status = sd_job_wait_status(self->job);
  bool has_crashed = WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV;
  if (has_crashed && !report->findings.count && !report->unseen.count)
    sd_strings_add(&report->unseen,
                   "the command died of SIGSEGV without a word from its sanitizer, which may have "
                   "failed to start\n  Lower vm.mmap_rnd_bits to 28, or use a newer compiler");
}

static sd_status check(run *self, const sd_strings *prefix, const sd_memcheck_options *memcheck,
                       sd_error *err) {
  static const sd_monitor_ops ops = {"memory errors",     prepare,         start, tick,
                                     .mark = read_errors, .finish = finish};
  SD_AUTO_STRINGS command = {0};
  sd_strings_add_all(&command, sd_strings_argv(prefix));
  sd_strings_add_all(&command, self->argv);
  sd_watch_options options = {sd_strings_argv(&command),        .reads_errors = true,
                              .timeout_s = memcheck->timeout_s, .arguments = memcheck->arguments,
                              .duration_s = INFINITY,           .linger_s = stragglers_s};
  return sd_watch_job(&options, &(sd_monitor){&ops, self}, 1, self->report, err);
}

sd_status sd_memcheck_run(const char *const *argv, const sd_memcheck_options *options,
                          sd_report *report, sd_error *err) {
  char program[PATH_MAX];
  bool found = sd_find_program(argv[0], program, err) == SD_OK;
  bool sanitized = found && sd_binary_inspect(program) == SD_BINARY_SANITIZED;
  bool native = options->checker == SD_CHECKER_SANITIZER ||
                (options->checker == SD_CHECKER_AUTO && sanitized);
  run self = {.argv = argv, .is_sanitized = native && sanitized, .report = report};
  SD_TRY(sd_scratch_dir("memcheck", self.folder, err));
  SD_AUTO_STRINGS prefix = {0};
  if (!native) SD_TRY(sd_valgrind_command(argv, options, self.folder, &prefix, err));
  if (!found)
    return sd_fail(err, SD_INVALID,
                   "cannot run %s\n  Check the command's name, PATH and permissions", argv[0]);
  SD_TRY(check(&self, &prefix, options, err));
  if (self.bad_suppressions)
    return sd_fail(err, SD_INVALID,
                   "Valgrind refused a suppression file; its message is above\n  valgrind "
                   "--gen-suppressions=all prints entries in the right format");
  if (!native) conclude_valgrind(&self, options->checker);
  else
    sd_set_text(&report->summary, "The command ran under the sanitizers that it was built with.");
  if (native && !sanitized && !report->findings.count)
    sd_strings_add(&report->notes,
                   "%s itself has no sanitizer for memory or threads, so only the sanitizer builds "
                   "that it started were checked",
                   argv[0]);
  return SD_OK;
}

sd_status sd_memcheck_read(const char *path, sd_report *report, sd_error *err) {
  SD_AUTO_BUFFER text = {0};
  if (sd_read_file(path, LOG_SIZE_MAX, &text, err) != SD_OK) return err->status = SD_INVALID;
  if (strncmp(sd_buffer_text(&text), "<?xml", strlen("<?xml")) != 0) {
    if (!sd_sanitizer_read(sd_buffer_bytes(&text), report) && !report->unseen.count)
      sd_strings_add(&report->notes, "%s holds no sanitizer report", path);
    return SD_OK;
  }
  sd_valgrind_process process = sd_valgrind_read(sd_buffer_bytes(&text), report);
  free(process.program);
  if (!process.pid)
    return sd_fail(err, SD_INVALID, "%s is not Valgrind's XML\n  Write it with valgrind --xml=yes",
                   path);
  if (!process.finished)
    sd_strings_add(&report->unseen, "%s is cut off before the search for lost blocks", path);
  return SD_OK;
}
