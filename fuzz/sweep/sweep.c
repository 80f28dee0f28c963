// `fuzz sweep`: runs the program of fuzz/faults once to list its points, and then once for each.
#include <pthread.h>
#include <stdatomic.h>

#include "base/install.h"
#include "base/spawn.h"
#include "fuzz/fuzz.h"
#include "fuzz/support/protocol.h"
#include "fuzz/triage/explain.h"
#include "process/interrupt.h"
#include "process/scratch.h"
#include "process/symbols.h"

enum { LIST_BYTES_MAX = 16 << 20, POINTS_NAMED_MAX = 20, PROGRESS_STEPS = 10, JOBS_MAX = 256 };
// Some faults are waited out, for a few seconds at most.
static const double point_timeout_s = 12;

static const char *const scenarios[] = {"local", "remote"};
static const char *const modes[] = {"once", "onwards", "eintr", "short"};
enum { SURVIVED, REFUSED, UNREACHED, FAILED, OUTCOME_COUNT };
static const char *const outcomes[] = {"survived", "refused", "unreached", "failed"};

typedef struct sweep {
  char program[PATH_MAX], scratch[PATH_MAX];
  sd_subject subject;
  sd_conditions conditions;
  sd_strings points;
  atomic_size_t next;

  pthread_mutex_t lock;
  sd_report *report;
  sd_strings hung; // the kinds of point that have hung
  size_t done, counts[SD_COUNT(modes)][OUTCOME_COUNT];
} sweep;

static void sweep_free(sweep *self) {
  sd_strings_free(&self->points);
  sd_strings_free(&self->hung);
}

// Like AFL++'s programs, it takes a file and no options.
static sd_run_setup bench_of(const sweep *self) {
  return (sd_run_setup){&self->subject, SD_AFL, &self->conditions};
}

static size_t index_of(const char *name, const char *const *names, size_t count) {
  size_t index = 0;
  while (index < count && (!name || strcmp(name, names[index]) != 0)) index++;
  return index;
}

static size_t mode_of(const char *point) {
  const char *colon = strrchr(point, ':');
  return index_of(colon ? colon + 1 : NULL, modes, SD_COUNT(modes));
}

static sd_status list_points(sweep *self, const char *scenario, sd_strings *out, sd_error *err) {
  SD_AUTO_FREE char *path = sd_format("%s/%s", self->scratch, scenario);
  SD_TRY(sd_write_file(path, sd_bytes_of(scenario), err));
  SD_AUTO_STRINGS env = {0};
  sd_fuzz_environment(&self->conditions, SD_PURPOSE_EXPLAIN, &env);
  SD_AUTO_FREE char *list_path = sd_format("%s.points", path);
  sd_spawn_options options = {.argv = (const char *[]){self->program, path, NULL},
                              .env = sd_strings_argv(&env)};
  SD_AUTO_BUFFER list = {0};
  if (sd_fuzz_run_into(options, list_path, LIST_BYTES_MAX, &list, err) != SD_OK)
    return sd_wrap(err, "the %s measurement fails without any fault", scenario);
  for (const char *line = sd_buffer_text(&list), *end; (end = strchr(line, '\n')); line = end + 1)
    sd_strings_add(out, "%s:%.*s", scenario, (int)(end - line), line);
  return SD_OK;
}

// By its name's hash, so that a sample has all modes and actors, and is the same in every run.
static bool is_sampled(const char *point, size_t every) {
  uint64_t hash = sd_hash(SD_HASH_START, sd_bytes_of(point));
  return sd_random_next(&hash) % every == 0;
}

static sd_status choose_points(sweep *self, const sd_sweep_options *options, sd_error *err) {
  if (options->point) {
    sd_strings_add(&self->points, "%s", options->point);
    if (mode_of(options->point) < SD_COUNT(modes)) return SD_OK;
    return sd_fail(err, SD_INVALID,
                   "'%.100s' is not SCENARIO:ACTOR:CALL:N:MODE\n  `shakedown fuzz "
                   "sweep --list` names the points",
                   options->point);
  }
  SD_AUTO_STRINGS all = {0};
  for (size_t i = 0; i < SD_COUNT(scenarios); i++)
    SD_TRY(list_points(self, scenarios[i], &all, err));
  SD_EACH(point, &all) {
    if (is_sampled(*point, options->every)) sd_strings_add(&self->points, "%s", *point);
  }
  sd_json_set_integer(self->report->details, "points_counted", (int64_t)all.count);
  return SD_OK;
}

static void add_fault_stack(const sweep *self, sd_finding *finding, const char *output) {
  static const uint64_t base = 0x10000000;
  SD_AUTO_FREE char *offsets = sd_marked_line(&output, SD_FAULT_STACK_MARK);
  if (!offsets) return;
  SD_AUTO_FREE char *maps =
      sd_format("10000000-20000000 r-xp 00000000 00:01 1 %s\n", self->program);
  SD_AUTO(sd_symbols) *symbols = sd_symbols_open(sd_bytes_of(maps));
  SD_AUTO_STACK all = {0};
  for (char *next = offsets; *next; next += *next == ' ') {
    uint64_t offset = strtoull(next, &next, 16);
    if (!offset) break;
    sd_symbols_resolve(symbols, base + offset, true, &all);
  }
  SD_AUTO_STACK stack = {0};
  SD_EACH(frame, &all.frames) {
    if (frame->function && strncmp(frame->function, "__wrap_", 7) == 0) sd_stack_free(&stack);
    else sd_stack_add_frame(&stack, frame);
  }
  sd_finding_add_stack(finding, &stack, "the fault was made here");
  if (json_object_get(finding->details, "error")) return;
  // No sanitizer has named the cause, so the call that failed does.
  finding->fingerprint = 0;
  sd_fingerprint_add(finding, finding->kind);
  sd_fingerprint_add_stack(finding, &stack, 2);
}

// The point without its number. The caller frees it.
static char *kind_of(const char *point) {
  const char *mode = strrchr(point, ':');
  const char *number = memrchr(point, ':', (size_t)(mode - point));
  return sd_format("%.*s%s", (int)((number ? number : mode) - point), point, mode);
}

// A hang takes half a minute to diagnose, and the sweep has already failed.
static bool is_like_a_hang(sweep *self, const char *point) {
  SD_AUTO_FREE char *kind = kind_of(point);
  pthread_mutex_lock(&self->lock);
  bool is_like = index_of(kind, sd_strings_argv(&self->hung), self->hung.count) < self->hung.count;
  pthread_mutex_unlock(&self->lock);
  return is_like;
}

static void add_finding(sweep *self, const char *point, sd_explanation *explained) {
  add_fault_stack(self, explained->finding, sd_buffer_text(&explained->output));
  if (explained->is_hang) {
    SD_AUTO_FREE char *kind = kind_of(point);
    sd_strings_add(&self->hung, "%s", kind);
    sd_strings_add(&self->report->notes, "%s hangs, so later points like it are left out", point);
  }
  sd_finding *finding = sd_report_find(self->report, explained->finding->fingerprint);
  if (!finding) {
    finding = sd_report_add(self->report, SD_MOVE(explained->finding));
    finding->level = SD_LEVEL_ERROR; // here, slow means that it waited out a timeout
    const char *defect = self->conditions.defect;
    sd_set_text(&finding->repeat, "shakedown fuzz sweep --point %s%s%s", point,
                defect ? " --defect " : "", defect ? defect : "");
    sd_json_set(finding->details, "points", json_array());
  }
  json_t *points = json_object_get(finding->details, "points");
  if (json_array_size(points) < POINTS_NAMED_MAX) sd_json_append(points, sd_json_string(point));
}

static sd_status run_point(sweep *self, size_t index, sd_error *err) {
  const char *point = self->points.items[index];
  SD_AUTO_FREE char *path = sd_format("%s/%zu", self->scratch, index);
  SD_TRY(sd_write_file(path, sd_bytes_of(point), err));
  sd_run_setup setup = bench_of(self);
  SD_AUTO_EXPLANATION explained = {0};
  SD_TRY(sd_explain(&setup, path, &explained, err));
  unlink(path);
  const char *output = sd_buffer_text(&explained.output);
  SD_AUTO_FREE char *said = sd_marked_line(&output, SD_FAULT_OUTCOME_MARK);
  size_t outcome = explained.finding ? FAILED : index_of(said, outcomes, FAILED);
  if (outcome == FAILED && !explained.finding)
    return sd_fail(err, SD_FAILED, "it ran out of time once, and then ended without an outcome");
  SD_AUTO_FREE char *message = outcome == REFUSED ? sd_marked_line(&output, "\n") : NULL;

  pthread_mutex_lock(&self->lock);
  self->counts[mode_of(point)][outcome]++;
  if (explained.finding) add_finding(self, point, &explained);
  if (message && self->points.count == 1)
    sd_strings_add(&self->report->notes, "its error: %s", message);
  if (++self->done % (self->points.count / PROGRESS_STEPS + 1) == 0 && self->points.count > 1)
    fprintf(stderr, "sweeping: %zu of %zu points, %zu findings\n", self->done, self->points.count,
            self->report->findings.count);
  pthread_mutex_unlock(&self->lock);
  return SD_OK;
}

static void *run_points(void *argument) {
  sweep *self = argument;
  for (size_t index; !sd_interrupted() && (index = self->next++) < self->points.count;) {
    sd_error err;
    if (is_like_a_hang(self, self->points.items[index])) continue;
    if (run_point(self, index, &err) == SD_OK || sd_interrupted()) continue;
    pthread_mutex_lock(&self->lock);
    sd_strings_add(&self->report->unseen, "%s: %s", self->points.items[index], err.message);
    pthread_mutex_unlock(&self->lock);
  }
  return NULL;
}

static void run_jobs(sweep *self, int jobs) {
  if (!jobs) jobs = sd_processor_count();
  pthread_t threads[JOBS_MAX];
  int started = 0;
  while (started < jobs - 1 && started < JOBS_MAX &&
         pthread_create(&threads[started], NULL, run_points, self) == 0)
    started++;
  run_points(self);
  while (started > 0) pthread_join(threads[--started], NULL);
}

static void summarise(const sweep *self) {
  sd_report *report = self->report;
  sd_table *table = sd_report_add_table(
      report, "Points",
      (const char *[]){"fault", "survived", "clean error", "not reached again", "failed", NULL});
  json_t *by_mode = sd_json_set(report->details, "points", json_object());
  size_t unreached = 0;
  for (size_t mode = 0; mode < SD_COUNT(modes); mode++) {
    SD_AUTO_STRINGS cells = {0};
    sd_strings_add(&cells, "%s", modes[mode]);
    json_t *counts = sd_json_set(by_mode, modes[mode], json_object());
    for (size_t outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
      sd_strings_add(&cells, "%zu", self->counts[mode][outcome]);
      sd_json_set_integer(counts, outcomes[outcome], (int64_t)self->counts[mode][outcome]);
    }
    sd_table_add_row(table, sd_strings_argv(&cells));
    unreached += self->counts[mode][UNREACHED];
  }
  report->summary = sd_format("%zu of %zu fault points", self->done, self->points.count);
  if (sd_interrupted()) sd_strings_add(&report->unseen, "the sweep was interrupted");
  else if (unreached == self->done && !report->unseen.count)
    sd_strings_add(&report->unseen, "no fault was made: the measurement did not reach the point");
}

sd_status sd_fuzz_sweep(const sd_sweep_options *options, sd_report *report, sd_error *err) {
  static char name[] = "measurement";
  SD_CLEANUP(sweep_free)
  sweep self = {
      .subject = {.name = name, .programs = {[SD_AFL] = self.program}, .is_installed = true},
      .conditions = {.defect = options->defect,
                     .input_timeout_s = point_timeout_s,
                     .memory_mb_max = SD_USUAL_MEMORY_MB},
      .lock = PTHREAD_MUTEX_INITIALIZER,
      .report = report};
  SD_TRY(sd_conditions_check(&self.conditions, &(sd_subjects){0}, err));
  SD_TRY(sd_fuzz_prepare_processes(err));
  SD_TRY(sd_install_path("libexec/shakedown/fuzz/libfuzzer/faults/measurement", self.program, err));
  SD_TRY(sd_scratch_dir("sweep", self.scratch, err));
  SD_TRY(choose_points(&self, options, err));
  if (options->list_to) {
    SD_EACH(point, &self.points) fprintf(options->list_to, "%s\n", *point);
    return SD_OK;
  }
  run_jobs(&self, options->jobs);
  summarise(&self);
  return SD_OK;
}
