#include "fuzz/corpus/prune.h"

#include "fuzz/corpus/files.h"
#include "fuzz/engine/engine.h"
#include "process/scratch.h"

typedef SD_LIST(uint64_t) hashes;
static void hashes_free(hashes *list) { free(list->items); }

static uint64_t hash_of_file(const char *path) {
  SD_AUTO_BUFFER contents = {0};
  sd_error ignored;
  if (sd_read_file(path, SD_FUZZ_INPUT_BYTES_MAX, &contents, &ignored) != SD_OK) return 0;
  return sd_hash(SD_HASH_START, sd_buffer_bytes(&contents));
}

static int compare_hashes(const void *a, const void *b) {
  uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
  return (left > right) - (left < right);
}

// Engines rename what they keep, so files are matched by their contents.
static void keep_only(const sd_strings *files, const sd_strings *kept) {
  SD_CLEANUP(hashes_free) hashes wanted = {0};
  SD_EACH(file, kept) *SD_PUSH(&wanted) = hash_of_file(*file);
  if (!wanted.count) return;
  qsort(wanted.items, wanted.count, sizeof *wanted.items, compare_hashes);
  SD_AUTO_FREE bool *taken = sd_alloc(wanted.count, sizeof *taken);
  SD_EACH(file, files) {
    uint64_t hash = hash_of_file(*file);
    const uint64_t *match = bsearch(&hash, wanted.items, wanted.count, sizeof hash, compare_hashes);
    if (!match || taken[match - wanted.items]) unlink(*file);
    else taken[match - wanted.items] = true;
  }
}

sd_status sd_corpus_prune(const sd_subject *subject, const sd_conditions *conditions,
                          const char *corpus, bool by_edges_alone, sd_error *err) {
  SD_AUTO_STRINGS files = {0};
  SD_AUTO_STRINGS kept = {0};
  sd_list_files(corpus, &files);
  if (!files.count) return SD_OK;
  char chosen[PATH_MAX];
  SD_TRY(sd_scratch_dir("pruned", chosen, err));
  const sd_engine *engine = sd_engines[sd_subject_engine(subject)];
  SD_TRY(engine->prune(subject, conditions, corpus, chosen, by_edges_alone, err));
  sd_list_files(chosen, &kept);
  keep_only(&files, &kept);
  sd_remove_tree(chosen);
  return SD_OK;
}
