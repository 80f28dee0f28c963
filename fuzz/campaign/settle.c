// What is left to do once an engine has ended, or was killed with an earlier run.
#include <math.h>
#include <sys/stat.h>
#include <time.h>

#include "fuzz/campaign/campaign.h"
#include "fuzz/corpus/files.h"
#include "fuzz/engine/engine.h"
#include "process/interrupt.h"

static void announce(sd_campaign *campaign, const sd_finding *finding) {
  pthread_mutex_lock(&campaign->lock);
  campaign->find_count++;
  sd_strings_add(&campaign->news, "found %s: %s", finding->kind, finding->summary);
  pthread_mutex_unlock(&campaign->lock);
}

// AFL++ goes on after a failure, so the file may be older than the end of its turn.
static double campaign_seconds_when_saved(const sd_campaign *campaign, const char *path) {
  struct stat info;
  struct timespec now;
  double age_s = 0;
  if (stat(path, &info) == 0 && clock_gettime(CLOCK_REALTIME, &now) == 0)
    age_s = (double)(now.tv_sec - info.st_mtim.tv_sec) +
            (double)(now.tv_nsec - info.st_mtim.tv_nsec) / 1e9;
  return fmax(campaign->earlier_seconds, sd_campaign_seconds(campaign) - fmax(age_s, 0));
}

static sd_status examine_file(sd_campaign *campaign, sd_failing_input failing, const char *path,
                              const char *corpus, sd_error *err) {
  SD_AUTO_BUFFER input = {0};
  SD_TRY(sd_read_file(path, SD_FUZZ_INPUT_BYTES_MAX, &input, err));
  failing.input = sd_buffer_bytes(&input);
  failing.campaign_seconds = campaign_seconds_when_saved(campaign, path);
  failing.ran_out_of_time = sd_engines[failing.setup.engine]->is_hang(path);
  // Left in the corpus, it would end every later turn as it starts.
  failing.is_starting_input = sd_corpus_remove(corpus, failing.input);

  pthread_mutex_lock(&campaign->triage_lock);
  sd_triage *triage = &campaign->triage;
  sd_triage_result result = SD_TRIAGE_HARMLESS;
  sd_status status = sd_triage_examine(triage, &failing, &result, err);
  if (status == SD_OK && result == SD_TRIAGE_NEW)
    announce(campaign, triage->finds.items[triage->finds.count - 1]);
  pthread_mutex_unlock(&campaign->triage_lock);
  if (result != SD_TRIAGE_HARMLESS) campaign->has_met_find = true;
  return status;
}

sd_status sd_campaign_settle_turn(sd_campaign *campaign, const sd_run_setup *setup,
                                  const char *turn_folder, const char *engine_output,
                                  size_t *failing_count, sd_error *err) {
  SD_AUTO_FREE char *corpus = sd_shard_corpus(campaign->shard_path, setup->subject->name);
  SD_AUTO_STRINGS paths = {0};
  sd_error collect_err;
  sd_status collected =
      sd_engines[setup->engine]->collect(turn_folder, corpus, &paths, &collect_err);
  *failing_count = paths.count;
  sd_failing_input failing = {.setup = *setup, .engine_output = engine_output};
  SD_EACH(path, &paths) {
    // What is not examined stays where it is, for the next run.
    if (path != paths.items && campaign->has_met_find && campaign->options->stops_at_first_find)
      return SD_OK;
    if (sd_interrupted() || examine_file(campaign, failing, *path, corpus, err) != SD_OK) {
      if (sd_interrupted()) sd_error_set(err, SD_INTERRUPTED, "interrupted");
      return sd_wrap(err, "the failing input %s is kept, but not yet examined", *path);
    }
    unlink(*path);
  }
  if (collected != SD_OK) *err = collect_err;
  else sd_remove_tree(turn_folder);
  return collected;
}

// The name is ENGINE.TARGET.NUMBER.
static bool is_turn_of(const char *name, const sd_subject *subject, sd_engine_id engine) {
  SD_AUTO_FREE char *start = sd_format("%s.%s.", sd_engines[engine]->name, subject->name);
  return strncmp(name, start, strlen(start)) == 0 && !strchr(name + strlen(start), '.');
}

static sd_status recover_turn(sd_campaign *campaign, const char *turn_folder, sd_error *err) {
  SD_EACH(subject, &campaign->subjects) {
    for (sd_engine_id engine = 0; engine < SD_ENGINE_COUNT; engine++) {
      if (!subject->programs[engine] || !is_turn_of(sd_base_name(turn_folder), subject, engine))
        continue;
      sd_run_setup setup = {subject, engine, &campaign->options->conditions};
      size_t failing_count;
      return sd_campaign_settle_turn(campaign, &setup, turn_folder, NULL, &failing_count, err);
    }
  }
  return SD_OK;
}

sd_status sd_campaign_recover_turns(sd_campaign *campaign, sd_error *err) {
  SD_AUTO_FREE char *turns = sd_format("%s/turns", campaign->shard_path);
  SD_AUTO_STRINGS folders = {0};
  sd_list_folders(turns, &folders);
  SD_EACH(folder, &folders) SD_TRY(recover_turn(campaign, *folder, err));
  return SD_OK;
}
