#include "leak/census/internal.h"

enum { PROBES_PER_SAMPLE = 64 };

sd_status sd_census_open(bool preload, sd_census **out, sd_error *err) {
  *out = NULL;
  SD_AUTO(sd_census) *census = sd_alloc(1, sizeof *census);
  census->memory_fd = census->shim_fd = -1;
  census->start_ns = sd_now_ns();
  census->files = sd_file_census_new();
  census->proc_hides = sd_proc_hides_processes();
  census->tree.lifetime = sd_history_add_lifetime(&census->history, 0, "");
  if (preload) SD_TRY(sd_census_share(census, err));
  *out = SD_MOVE(census);
  return SD_OK;
}

void sd_census_close(sd_census *census) {
  if (!census) return;
  sd_census_forget_processes(census);
  sd_counters_free(&census->tree);
  sd_history_free(&census->history);
  sd_file_census_free(census->files);
  sd_census_unshare(census);
  sd_strings_free(&census->notes);
  free(census->hidden.items);
  free(census);
}

const char *const *sd_census_environment(const sd_census *census) {
  static const char *const nothing[] = {NULL};
  return census->environment.count ? sd_strings_argv(&census->environment) : nothing;
}

void sd_census_watch(sd_census *census, pid_t root) {
  census->root = census->tree.lifetime->pid = root;
}

void sd_census_watch_job(sd_census *census, const sd_job *job) {
  sd_census_watch(census, sd_job_pid(job));
  census->keeper = sd_job_keeper(job);
}

// Most processes that appear during a run are gone by the next sample.
static bool is_worth_counting(const sd_member *process) {
  const sd_lifetime *lifetime = process->lifetime;
  return lifetime &&
         (lifetime->first_sample == 0 || lifetime->first_sample < lifetime->last_sample);
}

static void count_members(sd_census *census) {
  census->probes_left = PROBES_PER_SAMPLE;
  // The fastest to change come first.
  for (sd_member *process = census->processes; process; process = process->hh.next)
    if (is_worth_counting(process)) sd_count_tallies(census, process);
  for (sd_member *process = census->processes; process; process = process->hh.next) {
    if (!is_worth_counting(process)) continue;
    sd_count_from_proc(census, process);
    sd_count_descriptors(census, process);
    sd_read_process_limits(census, process);
  }
  sd_count_processes(census);
  sd_count_files(census);
}

static void commit(sd_census *census) {
  size_t sample = census->history.samples.count - 1;
  sd_amount totals[SD_RESOURCES] = {0};
  for (sd_member *process = census->processes; process; process = process->hh.next)
    if (process->lifetime) sd_counters_commit(process, sample, totals);
  sd_counters_commit(&census->tree, sample, totals);
  for (size_t i = 0; i < SD_RESOURCES; i++)
    sd_series_record(&census->history.totals[i], sample, totals[i]);
  census->tree.lifetime->last_sample = sample;
  const sd_member *root = sd_census_member(census, census->root);
  if (root) memcpy(census->tree.lifetime->name, root->stat.name, sizeof root->stat.name);
  if (root && root->lifetime && root->lifetime->title)
    sd_set_text(&census->tree.lifetime->title, "%s", root->lifetime->title);
}

static void take_sample(sd_census *census, uint64_t trials, bool at_mark) {
  sd_history *history = &census->history;
  *SD_PUSH(&history->samples) =
      (sd_sample){sd_seconds_since(census->start_ns), trials, at_mark, census->phase};
  history->trials = trials;
  history->by_marks |= at_mark;
  if (at_mark) sd_census_count_age_in_marks(census);
  sd_census_find_members(census);
  sd_census_find_hidden(census);
  count_members(census);
  commit(census);
  if (census->shared && (at_mark || !history->by_marks))
    census->shared->epoch = census->shared->epoch % ((1 << SD_EPOCH_BITS) - 1) + 1;
}

void sd_census_sample(sd_census *census, uint64_t trials) { take_sample(census, trials, true); }

void sd_census_sample_by_time(sd_census *census, uint64_t trials) {
  take_sample(census, trials, false);
}

void sd_census_set_phase(sd_census *census, const char *phase) {
  census->phase = sd_history_share_text(&census->history, phase);
}
