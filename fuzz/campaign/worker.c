// One job of a campaign: it starts an engine, follows it, stops it, and settles what it left.
#include <math.h>
#include <sched.h>

#include "fuzz/campaign/campaign.h"
#include "fuzz/corpus/files.h"
#include "fuzz/engine/engine.h"
#include "process/interrupt.h"

// Past this many failing inputs, a turn mostly finds the same causes again.
enum { FAILURES_PER_TURN_MAX = 16 };
static const double look_interval_s = 0.2, stop_patience_s = 3, overrun_patience_s = 20;

typedef struct running_turn {
  sd_worker *worker;
  sd_schedule_entry *entry;
  const sd_engine *engine;
  sd_turn turn;
  sd_fuzz_process process;
  int64_t start_ns;
  int64_t counted_runs; // already in the lane
  double counted_s;
  bool is_first_of_run, was_productive;
  bool was_asked_to_finish, was_cut_short, was_killed;
} running_turn;

static void running_turn_free(running_turn *self) {
  sd_fuzz_process_free(&self->process);
  sd_buffer_free(&self->turn.failing_input);
  sd_buffer_free(&self->turn.starting_input);
  sd_close(&self->turn.status_fd);
}

static void publish_progress(running_turn *self) {
  sd_campaign *campaign = self->worker->campaign;
  double seconds = sd_seconds_since(self->start_ns);
  pthread_mutex_lock(&campaign->lock);
  sd_fuzz_lane *lane = self->entry->lane;
  if (self->turn.runs > self->counted_runs) {
    lane->runs += self->turn.runs - self->counted_runs;
    self->counted_runs = self->turn.runs;
    self->worker->runs_per_s = (double)self->turn.runs / seconds;
  }
  lane->seconds += seconds - self->counted_s;
  self->counted_s = seconds;
  self->was_productive |=
      sd_fuzz_lane_note_edges(lane, self->turn.edges, sd_campaign_seconds(campaign));
  pthread_mutex_unlock(&campaign->lock);
}

static bool should_cut_short(const running_turn *self) {
  const sd_campaign *campaign = self->worker->campaign;
  size_t failures_max = campaign->options->stops_at_first_find ? 1 : FAILURES_PER_TURN_MAX;
  return campaign->is_stopping || sd_interrupted() || self->turn.met_hang ||
         self->turn.failures >= failures_max;
}

static void read_lines(running_turn *self) {
  for (char *line; (line = sd_fuzz_process_line(&self->process)); free(line))
    self->engine->read_line(&self->turn, sd_job_pid(self->process.job), line);
}

static void follow_engine(running_turn *self) {
  const sd_campaign *campaign = self->worker->campaign;
  int finish_signal = self->engine->finish_signal;
  pid_t pid = sd_job_pid(self->process.job);
  sd_deadline end = sd_deadline_after(self->start_ns, self->turn.seconds), next_look = {0};
  // Loading a large corpus may take longer than a turn, but not longer than the campaign.
  sd_deadline give_up =
      sd_deadline_in(fmax(sd_campaign_seconds_left(campaign), 0) +
                     2 * self->turn.conditions->input_timeout_s + overrun_patience_s);
  while (sd_fuzz_process_step(&self->process, sd_deadline_passed(end) ? SD_NO_DEADLINE : end)) {
    read_lines(self);
    if (sd_deadline_passed(next_look)) {
      next_look = sd_deadline_in(look_interval_s);
      self->engine->read_status(&self->turn);
      publish_progress(self);
    }
    if (!self->was_cut_short && should_cut_short(self)) {
      self->was_cut_short = true;
      give_up = sd_deadline_in(stop_patience_s);
      kill(pid, finish_signal ? finish_signal : SIGTERM);
    }
    // Until it has run something, it may have no handler for the signal.
    if (finish_signal && !self->was_asked_to_finish && self->turn.runs && sd_deadline_passed(end))
      self->was_asked_to_finish = kill(pid, finish_signal) == 0;
    if (sd_deadline_passed(give_up)) self->was_killed = kill(pid, SIGKILL) == 0;
  }
  read_lines(self);
  self->engine->read_status(&self->turn);
  publish_progress(self);
}

// An engine inherits the affinity of the thread that starts it.
static sd_status start_engine(running_turn *self, sd_error *err) {
  cpu_set_t usual, single;
  CPU_ZERO(&single);
  CPU_SET((size_t)self->worker->core, &single);
  bool is_bound = self->engine->wants_one_core && sched_getaffinity(0, sizeof usual, &usual) == 0 &&
                  sched_setaffinity(0, sizeof single, &single) == 0;
  sd_status status = self->engine->start(&self->turn, &self->process, err);
  if (is_bound) sched_setaffinity(0, sizeof usual, &usual);
  return status;
}

// On a full disk the engine's file is missing or empty, and what it printed is all there is.
static void save_printed_input(const running_turn *self) {
  const sd_buffer *printed = &self->turn.failing_input;
  if (!printed->size || sd_job_wait_status(self->process.job) == 0) return;
  SD_AUTO_FREE char *folder = sd_format("%s/failing", self->turn.folder);
  sd_corpus_remove(folder, sd_bytes_of(""));
  SD_AUTO_STRINGS saved = {0};
  sd_list_files(folder, &saved);
  if (saved.count) return;
  unlink(self->worker->campaign->triage.reserve_path);
  sd_error err;
  if (sd_corpus_add(folder, sd_buffer_bytes(printed), &err) != SD_OK)
    sd_campaign_add_problem(self->worker->campaign, "a failing input is lost: %s", err.message);
}

static sd_status check_engine_worked(const running_turn *self, size_t failing_count,
                                     sd_error *err) {
  int wait_status = sd_job_wait_status(self->process.job);
  if (self->was_cut_short || (failing_count && !self->was_killed)) return SD_OK;
  if (wait_status == 0 && self->turn.runs > 0) return SD_OK;
  sd_exit_text ending = sd_describe_exit(wait_status);
  const char *what = self->was_killed                ? "did not end in time"
                     : self->process.was_over_memory ? "went over --max-memory-mb"
                     : wait_status != 0              ? ending.text
                                                     : "executed nothing";
  SD_AUTO_FREE char *words = sd_fuzz_process_last_words(&self->process);
  return sd_fail(err, SD_FAILED, "it %s. Its last output: %s", what, words);
}

static sd_status take_in_other_shards(const sd_campaign *campaign, const char *target,
                                      const char *corpus, sd_error *err) {
  SD_AUTO_STRINGS shards = {0};
  sd_campaign_list_shards(&campaign->folder, &shards);
  SD_EACH(shard, &shards) {
    SD_AUTO_FREE char *theirs = sd_shard_corpus(*shard, target);
    if (strcmp(*shard, campaign->shard_path) != 0) SD_TRY(sd_corpus_mirror(theirs, corpus, err));
  }
  return SD_OK;
}

static void show_activity(sd_worker *worker, const sd_schedule_entry *entry, bool is_examining) {
  pthread_mutex_lock(&worker->campaign->lock);
  worker->entry = entry;
  worker->is_examining = is_examining;
  pthread_mutex_unlock(&worker->campaign->lock);
}

static sd_status run_turn(running_turn *self, sd_error *err) {
  sd_campaign *campaign = self->worker->campaign;
  const sd_subject *subject = self->entry->subject;
  SD_AUTO_FREE char *corpus = sd_shard_corpus(campaign->shard_path, subject->name);
  SD_AUTO_FREE char *folder = sd_format("%s/turns/%s.%s.%08x", campaign->shard_path,
                                        self->engine->name, subject->name, self->turn.seed);
  SD_AUTO_FREE char *failing = sd_format("%s/failing", folder);
  sd_run_setup setup = {subject, self->entry->lane->engine, self->turn.conditions};
  if (self->is_first_of_run && subject->is_installed && self->engine->overlooks_exits)
    SD_TRY(sd_check_can_run(&setup, err));
  self->turn.corpus = corpus;
  self->turn.folder = folder;
  SD_TRY(take_in_other_shards(campaign, subject->name, corpus, err));
  SD_TRY(sd_make_dirs(failing, err));
  self->start_ns = sd_now_ns();
  SD_TRY(start_engine(self, err));
  follow_engine(self);
  save_printed_input(self);

  show_activity(self->worker, self->entry, true);
  size_t failing_count = 0;
  // After our own signal, its report tells nothing.
  const char *output = self->process.was_over_memory ? NULL : sd_buffer_text(&self->process.output);
  SD_TRY(sd_campaign_settle_turn(campaign, &setup, folder, output, &failing_count, err));
  return check_engine_worked(self, failing_count, err);
}

static bool begin_turn(sd_worker *worker, running_turn *out) {
  sd_campaign *campaign = worker->campaign;
  if (campaign->has_met_find && campaign->options->stops_at_first_find)
    campaign->is_stopping = true;
  if (campaign->is_stopping || sd_interrupted()) return false;
  pthread_mutex_lock(&campaign->lock);
  double seconds = 0;
  sd_schedule_entry *entry =
      sd_schedule_next(&campaign->schedule, sd_campaign_seconds_left(campaign), &seconds);
  if (entry) {
    const sd_fuzz_lane *lane = entry->lane;
    worker->entry = entry;
    worker->runs_per_s = lane->seconds > 0 ? (double)lane->runs / lane->seconds : 0;
    *out = (running_turn){
        .worker = worker,
        .entry = entry,
        .engine = sd_engines[lane->engine],
        .is_first_of_run = entry->turns == 1,
        .turn = {.subject = entry->subject,
                 .conditions = &campaign->options->conditions,
                 .seconds = seconds,
                 .seed = (uint32_t)(sd_random_next(&campaign->random_state) >> 33) | 1,
                 .is_first = lane->runs == 0,
                 .status_fd = -1}};
  }
  pthread_mutex_unlock(&campaign->lock);
  return entry != NULL;
}

void *sd_worker_main(void *argument) {
  sd_worker *worker = argument;
  sd_campaign *campaign = worker->campaign;
  for (running_turn turn; begin_turn(worker, &turn); running_turn_free(&turn)) {
    int64_t start_ns = sd_now_ns();
    sd_error err;
    bool failed = run_turn(&turn, &err) != SD_OK;
    if (failed)
      sd_campaign_add_problem(campaign, "%s on %s: %s", turn.engine->title,
                              turn.entry->subject->name, err.message);
    pthread_mutex_lock(&campaign->lock);
    turn.entry->is_broken |= failed;
    // A pause for pruning must not cost a target its only turn.
    if (campaign->is_stopping && !turn.turn.runs) turn.entry->turns--;
    sd_schedule_end_turn(&campaign->schedule, turn.entry, turn.turn.seconds,
                         sd_seconds_since(start_ns), turn.was_productive);
    pthread_mutex_unlock(&campaign->lock);
    show_activity(worker, NULL, false);
  }
  campaign->busy_workers--;
  return NULL;
}
