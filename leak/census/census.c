#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "base/install.h"
#include "leak/census/internal.h"
#include "leak/judge/judge.h"

enum { PROBES_PER_SAMPLE = 64, NEWBORN_MARKS = 2, NEWBORN_TIMED_SAMPLES = 7 };

static sd_status share_memory(sd_census *census, sd_error *err) {
  int64_t size = sd_slot_offset(SD_SLOTS);
  struct rlimit largest;
  if (getrlimit(RLIMIT_FSIZE, &largest) == 0 && largest.rlim_cur < (rlim_t)size)
    return sd_fail(err, SD_DENIED,
                   "the limit on file size is too low for the census's sparse memory\n"
                   "  Lift it with: ulimit -f unlimited");
  census->memory_fd = memfd_create("shakedown-census", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (census->memory_fd < 0 || ftruncate(census->memory_fd, size) != 0 ||
      fcntl(census->memory_fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0)
    return sd_fail_errno(err, "cannot make the census's shared memory");
  sd_shared *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE,
                           census->memory_fd, 0);
  if (shared == MAP_FAILED) return sd_fail_errno(err, "cannot map the census's shared memory");
  shared->format = SD_SHARED_FORMAT;
  shared->epoch = 1;
  shared->newborn_epochs = NEWBORN_TIMED_SAMPLES;
  shared->words_used = 1;
  shared->sites_used = SD_RESOURCES;
  census->shared = shared;
  return SD_OK;
}

static void prepend(sd_strings *environment, const char *name, const char *item) {
  const char *old = getenv(name);
  sd_strings_add(environment, "%s=%s%s%s", name, item, old && *old ? ":" : "", old ? old : "");
}

static sd_status prepare_environment(sd_census *census, sd_error *err) {
  char shim[PATH_MAX];
  SD_TRY(sd_install_path("libexec/shakedown/libshakedown-shim.so", shim, err));
  // The loader splits its list at these, and has no way to quote them.
  if (strpbrk(shim, ": ")) {
    census->shim_fd = open(shim, O_RDONLY | O_CLOEXEC);
    if (census->shim_fd < 0) return sd_fail_errno(err, "cannot open %s", shim);
    SD_TRY(sd_path(shim, err, "/proc/%d/fd/%d", getpid(), census->shim_fd));
  }
  prepend(&census->environment, "LD_PRELOAD", shim);
  prepend(&census->environment, "OPENCL_LAYERS", shim);
  prepend(&census->environment, "ASAN_OPTIONS", SD_CENSUS_ASAN_OPTIONS);
  sd_strings_add(&census->environment, SD_CENSUS_VARIABLE "=/proc/%d/fd/%d", getpid(),
                 census->memory_fd);
  return SD_OK;
}

sd_status sd_census_open(bool preload, sd_census **out, sd_error *err) {
  *out = NULL;
  SD_AUTO(sd_census) *census = sd_alloc(1, sizeof *census);
  census->memory_fd = census->shim_fd = -1;
  census->start_ns = sd_now_ns();
  census->files = sd_file_census_new();
  census->tree.lifetime = sd_history_add_lifetime(&census->history, 0, "");
  if (preload) {
    SD_TRY(share_memory(census, err));
    SD_TRY(prepare_environment(census, err));
  }
  *out = SD_MOVE(census);
  return SD_OK;
}

void sd_census_close(sd_census *census) {
  if (!census) return;
  sd_census_forget_processes(census);
  sd_counters_free(&census->tree);
  sd_history_free(&census->history);
  sd_file_census_free(census->files);
  sd_strings_free(&census->environment);
  for (size_t i = 0; i < SD_SLOTS; i++)
    if (census->slots[i]) munmap((void *)census->slots[i], sizeof(sd_slot));
  if (census->shared) munmap(census->shared, sizeof *census->shared);
  sd_close(&census->memory_fd);
  sd_close(&census->shim_fd);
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
}

// Keeps memory bounded however many workers come and go.
static void drop_what_cannot_be_judged(sd_history *history) {
  SD_EACH(lifetime, &history->lifetimes) {
    if ((*lifetime)->series.count && sd_judge_will_ignore(history, *lifetime))
      sd_lifetime_drop_series(*lifetime);
  }
}

static void take_sample(sd_census *census, uint64_t trials, bool at_mark) {
  sd_history *history = &census->history;
  *SD_PUSH(&history->samples) = (sd_sample){sd_seconds_since(census->start_ns), trials, at_mark};
  history->trials = trials;
  history->by_marks |= at_mark;
  if (at_mark && census->shared) census->shared->newborn_epochs = NEWBORN_MARKS;
  sd_census_find_members(census);
  count_members(census);
  commit(census);
  drop_what_cannot_be_judged(history);
  if (census->shared && (at_mark || !history->by_marks))
    census->shared->epoch = census->shared->epoch % ((1 << SD_EPOCH_BITS) - 1) + 1;
}

void sd_census_sample(sd_census *census, uint64_t trials) { take_sample(census, trials, true); }

void sd_census_sample_by_time(sd_census *census, uint64_t trials) {
  take_sample(census, trials, false);
}

void sd_census_judge(sd_census *census, const sd_leak_rules *rules, sd_report *report) {
  sd_read_machine_limits(&census->history);
  SD_CLEANUP(sd_site_names_close) sd_stack_source stacks = sd_site_names_open(census->shared);
  sd_judge(&census->history, &stacks, rules ? rules : &(sd_leak_rules){0}, report);
  const char *gap = sd_file_census_gap(census->files);
  if (gap) sd_strings_add(&report->unseen, "%s", gap);
  if (census->shared && census->shared->sites_used >= SD_SITES / 16 * 10)
    sd_strings_add(&report->notes, "the program allocates from so many stacks that those seen "
                                   "late were cut short; the amounts are still exact");
}
