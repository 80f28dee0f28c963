#include "leak/memcheck/memcheck.h"

#include <dirent.h>
#include <fnmatch.h>
#include <math.h>
#include <stdio.h>

#include "leak/binary.h"
#include "leak/memcheck/checkers.h"
#include "leak/memcheck/sanitizer.h"
#include "leak/memcheck/valgrind_xml.h"
#include "process/scratch.h"
#include "watch/watch.h"

enum { LOG_SIZE_MAX = 1 << 30 };
// Workers that are told to stop as the command ends need a moment for their search for lost blocks.
static const double stragglers_s = 2;

typedef struct run {
  sd_report *report;
  char folder[PATH_MAX];
  unsigned files_kept;
  size_t programs, unfinished;
  pid_t root;
  sd_sanitizer_reader *errors;
  bool root_checked, bad_suppressions;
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

// When Valgrind itself gives up, the XML just looks like a killed process's.
static void note_valgrind_trouble(run *self, sd_bytes text) {
  static const char refusal[] = "== FATAL: in suppressions file";
  self->bad_suppressions |= memmem(text.data, text.size, refusal, strlen(refusal)) != NULL;
  static const char *const troubles[] = {"valgrind: the 'impossible'", "valgrind: m_",
                                         "Valgrind: I can't recover", "vex amd64->IR: unhandled",
                                         "Valgrind's memory management"};
  for (size_t i = 0; i < SD_COUNT(troubles) && !self->report->unseen.count; i++)
    if (memmem(text.data, text.size, troubles[i], strlen(troubles[i])))
      sd_strings_add(&self->report->unseen,
                     "Valgrind gave up on a process; its message is above\n  Build with -gdwarf-4 "
                     "and without AVX-512, or with -fsanitize=address");
}

static sd_status prepare(void *context, sd_watch *watch, sd_strings *environment, sd_error *err) {
  run *self = context;
  sd_checker_environment(self->folder, environment);
  SD_AUTO_FREE char *kept = sd_format("%s/kept", self->folder);
  return sd_make_dirs(kept, err);
}

static void start(void *context, const sd_job *job) {
  run *self = context;
  self->root = sd_job_pid(job);
  self->errors = sd_sanitizer_reader_new(self->report);
}

// Valgrind takes far longer than this to start a program.
static sd_tick tick(void *context) {
  move_new_files_aside(context);
  return (sd_tick){sd_deadline_in(0.01)};
}

// Some sanitizers write to standard error whatever they are told, so that is read too.
static void read_errors(void *context, const sd_news *news) {
  run *self = context;
  sd_sanitizer_reader_feed(self->errors, news->output[0]);
  note_valgrind_trouble(self, news->output[0]);
}

// If not, the report says why.
static bool can_check(run *self, const char *program) {
  char path[PATH_MAX];
  sd_error ignored;
  if (!program || sd_find_program(program, path, &ignored) != SD_OK) return true;
  sd_binary_kind kind = sd_binary_inspect(path);
  if (kind == SD_BINARY_ORDINARY) return true;
  SD_AUTO_FREE char *text =
      sd_format(kind == SD_BINARY_STATIC
                    ? "%s is linked statically, so Valgrind cannot follow its heap\n  Link it "
                      "dynamically, or leave it out with --skip"
                    : "%s is built with a sanitizer, and cannot run under Valgrind\n  Use --tool "
                      "sanitizer, or leave it out with --skip",
                program);
  SD_EACH(known, &self->report->unseen) {
    if (strcmp(*known, text) == 0) return false;
  }
  sd_strings_add(&self->report->unseen, "%s", text);
  return false;
}

static void read_xml(run *self, sd_bytes text) {
  // In a static program Valgrind takes the C library's own tricks for errors.
  SD_AUTO(sd_report) *trial = sd_report_new("memcheck");
  sd_valgrind_process process = sd_valgrind_read(text, trial);
  self->programs += process.pid != 0;
  self->unfinished += process.pid && !process.finished;
  self->root_checked |= process.pid == self->root && process.started;
  if (can_check(self, process.program) && trial->findings.count)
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

static void conclude_valgrind(const run *self, sd_checker checker) {
  sd_report *report = self->report;
  bool helgrind = checker == SD_CHECKER_HELGRIND;
  sd_set_text(&report->summary, "%s checked %zu process%s.", helgrind ? "Helgrind" : "Memcheck",
              self->programs, self->programs == 1 ? "" : "es");
  if (!self->root_checked && !report->unseen.count)
    sd_strings_add(&report->unseen, "Valgrind did not start the command\n  Its message is above; "
                                    "check the suppressions and options");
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
}

static sd_status check(const char *const *argv, run *self, const sd_strings *prefix,
                       sd_error *err) {
  static const sd_monitor_ops ops = {"memory errors",     prepare,         start, tick,
                                     .mark = read_errors, .finish = finish};
  SD_AUTO_STRINGS command = {0};
  sd_strings_add_all(&command, sd_strings_argv(prefix));
  sd_strings_add_all(&command, argv);
  sd_watch_options options = {sd_strings_argv(&command), .reads_errors = true,
                              .timeout_s = INFINITY, .duration_s = INFINITY,
                              .linger_s = stragglers_s};
  return sd_watch_job(&options, &(sd_monitor){&ops, self}, 1, self->report, err);
}

sd_status sd_memcheck_run(const char *const *argv, const sd_memcheck_options *options,
                          sd_report *report, sd_error *err) {
  char program[PATH_MAX];
  bool found = sd_find_program(argv[0], program, err) == SD_OK;
  bool sanitized = found && sd_binary_inspect(program) == SD_BINARY_SANITIZED;
  bool native = options->checker == SD_CHECKER_SANITIZER ||
                (options->checker == SD_CHECKER_AUTO && sanitized);
  run self = {.report = report};
  SD_TRY(sd_scratch_dir("memcheck", self.folder, err));
  SD_AUTO_STRINGS prefix = {0};
  if (!native) SD_TRY(sd_valgrind_command(argv, options, self.folder, &prefix, err));
  if (!found)
    return sd_fail(err, SD_INVALID,
                   "cannot run %s\n  Check the command's name, PATH and permissions", argv[0]);
  SD_TRY(check(argv, &self, &prefix, err));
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
    if (!sd_sanitizer_read(sd_buffer_bytes(&text), report))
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
