// `fuzz prune`: a campaign's corpora made small, in place or for a repository.
#include "fuzz/campaign/folder.h"
#include "fuzz/campaign/state.h"
#include "fuzz/corpus/files.h"
#include "fuzz/corpus/prune.h"
#include "fuzz/engine/process.h"
#include "fuzz/fuzz.h"
#include "process/scratch.h"

typedef struct tidying {
  sd_strings shards;
  sd_conditions conditions;
  sd_table *table;
} tidying;

static void tidying_free(tidying *self) { sd_strings_free(&self->shards); }

static size_t count_files(const char *folder) {
  SD_AUTO_STRINGS files = {0};
  sd_list_files(folder, &files);
  return files.count;
}

static void add_row(const tidying *self, const char *folder, size_t before) {
  SD_AUTO_FREE char *had = sd_format("%zu", before);
  SD_AUTO_FREE char *has = sd_format("%zu", count_files(folder));
  sd_table_add_row(self->table, (const char *[]){folder, had, has, NULL});
}

static sd_status prune_in_place(const tidying *self, const sd_subject *subject, sd_error *err) {
  SD_EACH(shard, &self->shards) {
    SD_AUTO_FD lock_fd = -1;
    SD_TRY(sd_shard_lock(*shard, &lock_fd, err));
    SD_AUTO_FREE char *corpus = sd_shard_corpus(*shard, subject->name);
    size_t before = count_files(corpus);
    SD_TRY(sd_corpus_prune(subject, &self->conditions, corpus, false, err));
    if (before) add_row(self, corpus, before);
  }
  return SD_OK;
}

static sd_status add_files(const char *from, const char *to, sd_error *err) {
  SD_AUTO_STRINGS files = {0};
  sd_list_files(from, &files);
  SD_EACH(file, &files) SD_TRY(sd_corpus_add_file(to, *file, err));
  return SD_OK;
}

static sd_status export_corpus(const tidying *self, const sd_subject *subject, const char *corpora,
                               sd_error *err) {
  SD_AUTO_FREE char *grown = sd_format("%s/%s/grown", corpora, subject->name);
  char pool[PATH_MAX];
  SD_TRY(sd_scratch_dir("pool", pool, err));
  SD_TRY(add_files(grown, pool, err));
  SD_EACH(shard, &self->shards) {
    SD_AUTO_FREE char *corpus = sd_shard_corpus(*shard, subject->name);
    SD_TRY(add_files(corpus, pool, err));
  }
  size_t before = count_files(pool);
  SD_TRY(sd_corpus_prune(subject, &self->conditions, pool, true, err));

  SD_AUTO_STRINGS old = {0};
  sd_list_files(grown, &old);
  SD_TRY(sd_corpus_mirror(pool, grown, err));
  SD_EACH(file, &old) {
    SD_AUTO_FREE char *twin = sd_format("%s/%s", pool, sd_base_name(*file));
    if (access(twin, F_OK) != 0) unlink(*file);
  }
  add_row(self, grown, before);
  sd_remove_tree(pool);
  return SD_OK;
}

static sd_status list_fuzzed(const sd_strings *shards, sd_strings *targets, sd_error *err) {
  SD_EACH(shard, shards) {
    SD_AUTO_SHARD_STATE state = {0};
    SD_TRY(sd_shard_state_load(*shard, &state, err));
    SD_EACH(lane, &state.lanes) {
      sd_strings_add(targets, "%s", (*lane)->program ? (*lane)->program : (*lane)->target);
    }
  }
  return targets->count ? SD_OK : sd_fail(err, SD_INVALID, "the campaign has fuzzed nothing yet");
}

sd_status sd_fuzz_prune(const char *path, const char *const *targets, const char *corpora,
                        sd_report *report, sd_error *err) {
  SD_AUTO_CAMPAIGN_FOLDER folder = {0};
  SD_TRY(sd_campaign_folder_open(path, &folder, err));
  SD_TRY(sd_fuzz_prepare_processes(err));
  SD_CLEANUP(tidying_free)
  tidying self = {.conditions = {.defect = folder.defect,
                                 .device = folder.device,
                                 .input_timeout_s = sd_usual_input_timeout_s(folder.device),
                                 .memory_mb_max = SD_USUAL_MEMORY_MB}};
  sd_campaign_list_shards(&folder, &self.shards);
  SD_AUTO_STRINGS words = {0};
  sd_strings_add_all(&words, targets);
  if (!words.count) SD_TRY(list_fuzzed(&self.shards, &words, err));
  SD_AUTO_SUBJECTS subjects = {0};
  SD_TRY(sd_subjects_choose(sd_strings_argv(&words), NULL, &subjects, err));
  self.table =
      sd_report_add_table(report, "Inputs", (const char *[]){"corpus", "before", "after", NULL});
  SD_EACH(subject, &subjects) {
    SD_TRY(corpora ? export_corpus(&self, subject, corpora, err)
                   : prune_in_place(&self, subject, err));
  }
  return SD_OK;
}
