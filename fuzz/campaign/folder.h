// folder.h: a campaign's folder. Only the shard that owns a subfolder writes to it.
//
//   campaign.json                 the format, the defect, device or command, and the number of
//   shards shards/N/state.json           runs, coverage over time, and what went wrong
//   shards/N/points.json          what `fuzz job` has tried: see job/search.h
//   shards/N/finished             there once the latest run has used its time
//   shards/N/corpus/TARGET/       inputs that reach new code
//   shards/N/finds/, fixed/       see triage/finds.h
//   shards/N/turns/ENGINE.TARGET.N/  an engine's files, until they have been examined
#pragma once

#include "base/json.h"
#include "fuzz/engine/subject.h"

enum { SD_CAMPAIGN_FORMAT = 1, SD_SHARDS_MAX = 10000 };

// Owns its strings.
typedef struct sd_campaign_folder {
  char *path; // absolute
  char *defect, *device;
  char *command; // of `fuzz job`, as a shell line; else NULL
  int shard_count;
} sd_campaign_folder;

void sd_campaign_folder_free(sd_campaign_folder *folder);
#define SD_AUTO_CAMPAIGN_FOLDER SD_CLEANUP(sd_campaign_folder_free) sd_campaign_folder

// For these three, *out must be zero.
SD_MUST_USE sd_status sd_campaign_folder_open(const char *path, sd_campaign_folder *out,
                                              sd_error *err);
// These two make it if need be, and refuse one that has another defect, device or command.
SD_MUST_USE sd_status sd_campaign_folder_make(const char *path, const sd_conditions *conditions,
                                              int shard_count, sd_campaign_folder *out,
                                              sd_error *err);
SD_MUST_USE sd_status sd_job_campaign_folder_make(const char *path, const char *const *command,
                                                  int shard_count, sd_campaign_folder *out,
                                                  sd_error *err);
SD_MUST_USE sd_status sd_campaign_folder_check(const sd_campaign_folder *folder,
                                               const sd_campaign_folder *wanted, sd_error *err);

// Appends the path of each shard's folder.
void sd_campaign_list_shards(const sd_campaign_folder *folder, sd_strings *out);
// The caller frees these.
char *sd_shard_path(const sd_campaign_folder *folder, int shard);
char *sd_shard_corpus(const char *shard_path, const char *target);

// The shard is ours until *fd is closed. SD_INVALID if another process has it.
SD_MUST_USE sd_status sd_shard_lock(const char *shard_path, int *fd, sd_error *err);
bool sd_shard_is_finished(const char *shard_path);
SD_MUST_USE sd_status sd_shard_set_finished(const char *shard_path, bool finished, sd_error *err);
