// `fuzz run`: opening a shard, supervising its workers, and closing it.
#include <inttypes.h>
#include <math.h>
#include <sched.h>
#include <sys/random.h>
#include <sys/statvfs.h>

#include "fuzz/campaign/status.h"
#include "fuzz/campaign/summary.h"
#include "fuzz/corpus/files.h"
#include "fuzz/corpus/prune.h"
#include "fuzz/engine/engine.h"
#include "process/interrupt.h"
#include "process/scratch.h"

enum { RESERVE_BYTES = 1 << 20, FREE_BYTES_MIN = 1 << 20 };
static const double tick_s = 0.05, save_interval_s = 1;
// Saving the state and measuring the folder take at most this share of a core.
static const double upkeep_share = 0.005;

void sd_campaign_add_problem(sd_campaign *campaign, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  SD_AUTO_FREE char *problem = sd_vformat(format, arguments);
  va_end(arguments);
  pthread_mutex_lock(&campaign->lock);
  sd_strings_add(&campaign->state.problems, "%s", problem);
  sd_strings_add(&campaign->news, "problem: %.*s", (int)strcspn(problem, "\n"), problem);
  pthread_mutex_unlock(&campaign->lock);
}

static void campaign_free(sd_campaign *campaign) {
  sd_triage_free(&campaign->triage);
  sd_schedule_free(&campaign->schedule);
  sd_shard_state_free(&campaign->state);
  sd_strings_free(&campaign->news);
  sd_subjects_free(&campaign->subjects);
  sd_campaign_folder_free(&campaign->folder);
  sd_close(&campaign->lock_fd);
  free(campaign->shard_path);
  free(campaign->workers);
}

static sd_status check_inputs(const sd_campaign_options *options, sd_error *err) {
  if (options->dictionary && access(options->dictionary, R_OK) != 0)
    return sd_fail(err, SD_INVALID, "cannot read the dictionary %s", options->dictionary);
  for (const char *const *folder = options->seed_folders; folder && *folder; folder++) {
    SD_AUTO_STRINGS seeds = {0};
    sd_list_inputs(*folder, &seeds);
    if (!seeds.count)
      return sd_fail(err, SD_INVALID, "--seeds %s is not a folder with files", *folder);
  }
  return SD_OK;
}

// An engine that was not asked for may be missing, as long as each target keeps one.
static sd_status check_engines(sd_campaign *campaign, sd_report *report, sd_error *err) {
  for (sd_engine_id engine = 0; engine < SD_ENGINE_COUNT; engine++) {
    if (sd_engines[engine]->check(err) == SD_OK) continue;
    bool left_out = false;
    SD_EACH(subject, &campaign->subjects) {
      if (!subject->programs[engine]) continue;
      free(SD_MOVE(subject->programs[engine]));
      if (campaign->options->engine || !subject->programs[sd_subject_engine(subject)])
        return sd_error_status(err);
      left_out = true;
    }
    if (left_out)
      sd_strings_add(&report->notes, "left out %s: %s", sd_engines[engine]->title, err->message);
  }
  return SD_OK;
}

// A device that is absent is said once, before there is a campaign.
static sd_status keep_device_subjects(sd_campaign *campaign, sd_error *err) {
  const sd_campaign_options *options = campaign->options;
  SD_AUTO_SUBJECTS all = campaign->subjects;
  campaign->subjects = (sd_subjects){0};
  SD_EACH(subject, &all) {
    if (!subject->uses_device && options->targets && *options->targets)
      return sd_fail(err, SD_INVALID, "%s uses no device\n  Leave out --device or that target",
                     subject->name);
    if (!subject->uses_device) continue;
    sd_run_setup setup = {subject, sd_subject_engine(subject), &options->conditions};
    SD_TRY(sd_check_can_run(&setup, err));
    *SD_PUSH(&campaign->subjects) = *subject;
    *subject = (sd_subject){0};
  }
  return campaign->subjects.count ? SD_OK : sd_fail(err, SD_ABSENT, "no target uses a device");
}

static sd_status choose_subjects(sd_campaign *campaign, sd_report *report, sd_error *err) {
  const sd_campaign_options *options = campaign->options;
  SD_TRY(check_inputs(options, err));
  SD_TRY(sd_subjects_choose(options->targets, options->engine, &campaign->subjects, err));
  SD_TRY(sd_conditions_check(&options->conditions, &campaign->subjects, err));
  SD_TRY(check_engines(campaign, report, err));
  SD_EACH(subject, &campaign->subjects) {
    if (options->dictionary) sd_set_text(&subject->dictionary, "%s", options->dictionary);
  }
  return options->conditions.device ? keep_device_subjects(campaign, err) : SD_OK;
}

static sd_status plant_seeds(const sd_campaign *campaign, const sd_subject *subject,
                             sd_error *err) {
  const sd_campaign_options *options = campaign->options;
  SD_AUTO_STRINGS seeds = {0};
  if (subject->corpora) {
    // A defect is to be found afresh, and grown or regression inputs may already trigger it.
    SD_AUTO_FREE char *folder =
        sd_format("%s%s", subject->corpora, options->conditions.defect ? "/seeds" : "");
    sd_list_inputs(folder, &seeds);
  }
  for (const char *const *folder = options->seed_folders; folder && *folder; folder++)
    sd_list_inputs(*folder, &seeds);
  SD_AUTO_FREE char *corpus = sd_shard_corpus(campaign->shard_path, subject->name);
  SD_TRY(sd_make_dirs(corpus, err));
  SD_EACH(seed, &seeds) SD_TRY(sd_corpus_add_file(corpus, *seed, err));
  return SD_OK;
}

static sd_status open_shard(sd_campaign *campaign, sd_error *err) {
  const sd_campaign_options *options = campaign->options;
  SD_TRY(sd_campaign_folder_make(options->folder, &options->conditions, options->shard_count,
                                 &campaign->folder, err));
  campaign->shard_path = sd_shard_path(&campaign->folder, options->shard);
  SD_TRY(sd_shard_lock(campaign->shard_path, &campaign->lock_fd, err));
  SD_TRY(sd_shard_state_load(campaign->shard_path, &campaign->state, err));
  SD_TRY(sd_shard_set_finished(campaign->shard_path, false, err));
  sd_strings_free(&campaign->state.problems);
  campaign->earlier_seconds = campaign->state.seconds;

  char scratch[PATH_MAX];
  SD_TRY(sd_scratch_dir("triage", scratch, err));
  sd_triage *triage = &campaign->triage;
  triage->candidate_path = sd_format("%s/input", scratch);
  triage->finds_folder = sd_format("%s/finds", campaign->shard_path);
  triage->reserve_path = sd_format("%s/reserve", campaign->shard_path);
  sd_finds_load(triage->finds_folder, &triage->finds, &campaign->state.problems);
  return SD_OK;
}

static sd_status retire_if_fixed(sd_campaign *campaign, sd_finding **finding, sd_report *report,
                                 sd_error *err) {
  const json_t *details = (*finding)->details;
  SD_EACH(subject, &campaign->subjects) {
    if (strcmp(subject->name, sd_json_text(details, "target")) != 0) continue;
    sd_engine_id engine = sd_engine_named(sd_json_text(details, "engine"));
    if (engine == SD_ENGINE_COUNT || !subject->programs[engine]) return SD_OK;
    bool is_fixed = false;
    SD_TRY(sd_triage_is_fixed(&(sd_run_setup){subject, engine, &campaign->options->conditions},
                              *finding, &is_fixed, err));
    if (!is_fixed) return SD_OK;
    SD_AUTO_FREE char *to = NULL;
    SD_TRY(sd_find_retire(campaign->shard_path, *finding, &to, err));
    sd_strings_add(&report->notes, "no longer fails, and is moved to %s: %s", to,
                   (*finding)->summary);
    sd_finding_free(*finding);
    *finding = campaign->triage.finds.items[--campaign->triage.finds.count];
    return SD_OK;
  }
  return SD_OK;
}

static sd_status catch_up(sd_campaign *campaign, sd_report *report, sd_error *err) {
  sd_finds *finds = &campaign->triage.finds;
  for (size_t i = finds->count; i-- > 0;)
    SD_TRY(retire_if_fixed(campaign, &finds->items[i], report, err));
  campaign->find_count = finds->count;
  SD_TRY(sd_campaign_recover_turns(campaign, err));
  SD_EACH(subject, &campaign->subjects) SD_TRY(plant_seeds(campaign, subject, err));
  // Not zeros, which a compressing file system would store in no space.
  SD_AUTO_FREE uint64_t *filler = sd_alloc(1, RESERVE_BYTES);
  for (uint64_t i = 0, state = 0; i < RESERVE_BYTES / sizeof *filler; i++)
    filler[i] = sd_random_next(&state);
  return sd_write_file(campaign->triage.reserve_path, (sd_bytes){(uint8_t *)filler, RESERVE_BYTES},
                       err);
}

static void plan(sd_campaign *campaign) {
  const sd_campaign_options *options = campaign->options;
  cpu_set_t allowed;
  int core = sched_getcpu() < 0 ? 0 : sched_getcpu() % CPU_SETSIZE;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
    CPU_ZERO(&allowed);
    CPU_SET((size_t)core, &allowed);
  }
  campaign->worker_count = options->jobs ? options->jobs : CPU_COUNT(&allowed);
  campaign->workers = sd_alloc((size_t)campaign->worker_count, sizeof *campaign->workers);
  for (int i = 0; i < campaign->worker_count; i++, core = (core + 1) % CPU_SETSIZE) {
    while (!CPU_ISSET((size_t)core, &allowed)) core = (core + 1) % CPU_SETSIZE;
    campaign->workers[i] = (sd_worker){.campaign = campaign, .core = core};
  }
  campaign->schedule = sd_schedule_new(&campaign->subjects, &campaign->state, options->seconds,
                                       campaign->worker_count, options->shard);
  campaign->random_state = options->seed;
  if (!options->seed && getrandom(&campaign->random_state, sizeof(uint64_t), 0) < 0)
    campaign->random_state = (uint64_t)sd_now_ns();
  // Other shards, and a run that resumes, must not retrace these steps.
  campaign->random_state +=
      ((uint64_t)options->shard << 32) + ((uint64_t)(campaign->earlier_seconds * 100) << 44);
}

static sd_status save_state(sd_campaign *campaign, sd_error *err) {
  pthread_mutex_lock(&campaign->lock);
  campaign->state.seconds = sd_campaign_seconds(campaign);
  sd_status status = sd_shard_state_save(campaign->shard_path, &campaign->state, err);
  pthread_mutex_unlock(&campaign->lock);
  return status;
}

static sd_status check_free_space(const sd_campaign *campaign, sd_error *err) {
  struct statvfs disk;
  if (statvfs(campaign->shard_path, &disk) != 0 || !disk.f_blocks ||
      disk.f_bavail * disk.f_frsize >= FREE_BYTES_MIN)
    return SD_OK;
  return sd_fail(err, SD_SYSTEM, "the disk of %s is full", campaign->folder.path);
}

static bool is_over_disk_limit(const sd_campaign *campaign) {
  return sd_disk_usage_bytes(campaign->shard_path) > campaign->options->disk_mb_max << 20;
}

// Returns once the workers have ended. SD_LIMIT if that was because of --max-disk-mb.
static sd_status supervise(sd_campaign *campaign, sd_status_display *display, sd_error *err) {
  sd_status status = SD_OK;
  for (sd_deadline next_upkeep = {0}; campaign->busy_workers;
       sd_sleep_until(sd_deadline_in(tick_s))) {
    sd_status_show(display, campaign);
    if (status != SD_OK) continue;
    status = check_free_space(campaign, err);
    if (status == SD_OK && sd_deadline_passed(next_upkeep)) {
      int64_t start_ns = sd_now_ns();
      status = is_over_disk_limit(campaign) ? SD_LIMIT : save_state(campaign, err);
      double pause_s = sd_seconds_since(start_ns) / upkeep_share;
      next_upkeep = sd_deadline_in(fmin(fmax(pause_s, save_interval_s), 60));
    }
    if (status == SD_OK) continue;
    campaign->is_stopping = true;
    unlink(campaign->triage.reserve_path);
  }
  return status;
}

static sd_status run_workers(sd_campaign *campaign, sd_status_display *display, sd_error *err) {
  int started = 0, code = 0;
  campaign->is_stopping = false;
  for (; started < campaign->worker_count; started++) {
    sd_worker *worker = &campaign->workers[started];
    campaign->busy_workers++;
    if ((code = pthread_create(&worker->thread, NULL, sd_worker_main, worker)) == 0) continue;
    campaign->busy_workers--;
    campaign->is_stopping = true;
    break;
  }
  sd_status status = supervise(campaign, display, err);
  while (started > 0) pthread_join(campaign->workers[--started].thread, NULL);
  if (code) return sd_fail(err, SD_SYSTEM, "cannot start a job: %s", strerror(code));
  return status;
}

static sd_status prune_to_fit(sd_campaign *campaign, sd_error *err) {
  SD_EACH(subject, &campaign->subjects) {
    SD_AUTO_FREE char *corpus = sd_shard_corpus(campaign->shard_path, subject->name);
    SD_TRY(sd_corpus_prune(subject, &campaign->options->conditions, corpus, false, err));
  }
  if (!is_over_disk_limit(campaign)) return SD_OK;
  return sd_fail(err, SD_FAILED, "%s is over --max-disk-mb %" PRId64 " even when pruned",
                 campaign->shard_path, campaign->options->disk_mb_max);
}

static sd_status fuzz(sd_campaign *campaign, sd_report *report, sd_error *err) {
  SD_TRY(catch_up(campaign, report, err));
  plan(campaign);
  sd_status_display display = {0};
  sd_status status;
  while ((status = run_workers(campaign, &display, err)) == SD_LIMIT) {
    if ((status = prune_to_fit(campaign, err)) != SD_OK) break;
  }
  sd_status_clear(&display, campaign);
  return status;
}

static void close_shard(sd_campaign *campaign, bool is_finished) {
  unlink(campaign->triage.reserve_path);
  sd_error err;
  if (save_state(campaign, &err) != SD_OK ||
      sd_shard_set_finished(campaign->shard_path, is_finished, &err) != SD_OK)
    sd_campaign_add_problem(campaign, "%s", err.message);
}

sd_status sd_fuzz_run(const sd_campaign_options *options, sd_report *report, sd_error *err) {
  SD_CLEANUP(campaign_free)
  sd_campaign campaign = {.options = options,
                          .lock_fd = -1,
                          .start_ns = sd_now_ns(),
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .triage_lock = PTHREAD_MUTEX_INITIALIZER};
  SD_TRY(sd_fuzz_prepare_processes(err));
  SD_TRY(choose_subjects(&campaign, report, err));
  SD_TRY(open_shard(&campaign, err));
  sd_status status = fuzz(&campaign, report, err);
  if (sd_interrupted()) status = sd_fail(err, SD_INTERRUPTED, "it was interrupted");
  if (status != SD_OK)
    sd_campaign_add_problem(&campaign,
                            "the campaign stopped after %s of %s: %s\n  Nothing found is lost, and "
                            "the same command resumes it",
                            sd_short_duration(sd_seconds_since(campaign.start_ns)).text,
                            sd_short_duration(options->seconds).text, err->message);
  close_shard(&campaign, status == SD_OK);
  SD_AUTO_SUMMARY summary = {.report = report};
  sd_summary_add_shard(&summary, 0, &campaign.state, &campaign.triage.finds);
  sd_summary_finish(&summary);
  return SD_OK;
}
