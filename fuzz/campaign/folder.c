#include "fuzz/campaign/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "base/deadline.h"
#include "base/text.h"
#include "fuzz/corpus/files.h"

enum { DESCRIPTION_BYTES_MAX = 1 << 20 };
// A campaign that was killed a moment ago may still hold its lock.
static const double lock_patience_s = 2;

void sd_campaign_folder_free(sd_campaign_folder *folder) {
  free(folder->path);
  free(folder->defect);
  free(folder->device);
  free(folder->command);
  *folder = (sd_campaign_folder){0};
}

sd_status sd_campaign_folder_open(const char *path, sd_campaign_folder *out, sd_error *err) {
  SD_AUTO_FREE char *description = sd_format("%s/campaign.json", path);
  SD_AUTO(json_t) *json = NULL;
  sd_status status = sd_json_load(description, DESCRIPTION_BYTES_MAX, &json, err);
  if (status == SD_NOT_FOUND)
    return sd_fail(err, SD_NOT_FOUND,
                   "%s holds no campaign\n  Give the --dir of an earlier `shakedown fuzz run`",
                   path);
  SD_TRY(status);
  if (sd_json_check_format(json, "a campaign", SD_CAMPAIGN_FORMAT, err) != SD_OK)
    return sd_wrap(err, "%s", description);
  int64_t shard_count = sd_json_integer(json, "shards");
  if (shard_count < 1 || shard_count > SD_SHARDS_MAX)
    return sd_fail(err, SD_INVALID, "%s: \"shards\" is not from 1 to %d", description,
                   SD_SHARDS_MAX);
  out->path = realpath(path, NULL);
  if (!out->path) return sd_fail_errno(err, "cannot find %s", path);
  out->defect = sd_copy_text(sd_json_text(json, "defect"));
  out->device = sd_copy_text(sd_json_text(json, "device"));
  out->command = sd_copy_text(sd_json_text(json, "command"));
  out->shard_count = (int)shard_count;
  return SD_OK;
}

static sd_status check_setting(const sd_campaign_folder *folder, const char *option,
                               const char *stored, const char *wanted, sd_error *err) {
  if (strcmp(stored ? stored : "", wanted ? wanted : "") == 0) return SD_OK;
  return sd_fail(err, SD_INVALID,
                 "the campaign in %s ran %s --%s%s%s\n  Its finds and corpus hold for that alone: "
                 "use the same option, or another --dir",
                 folder->path, stored ? "with" : "without", option, stored ? " " : "",
                 stored ? stored : "");
}

sd_status sd_campaign_folder_check(const sd_campaign_folder *folder,
                                   const sd_campaign_folder *wanted, sd_error *err) {
  if (strcmp(folder->command ? folder->command : "", wanted->command ? wanted->command : "") != 0)
    return sd_fail(
        err, SD_INVALID,
        "the campaign in %s is for %.400s\n  Its finds hold for that alone: give another "
        "--dir",
        folder->path, folder->command ? folder->command : "`shakedown fuzz run`");
  SD_TRY(check_setting(folder, "defect", folder->defect, wanted->defect, err));
  return check_setting(folder, "device", folder->device, wanted->device, err);
}

static sd_status make_folder(const char *path, const sd_campaign_folder *wanted,
                             sd_campaign_folder *out, sd_error *err) {
  if (sd_make_dirs(path, err) != SD_OK || access(path, W_OK) != 0) {
    if (errno == ENOSPC || errno == EDQUOT) return sd_error_status(err);
    return sd_fail(err, SD_INVALID,
                   "cannot use %s as the campaign's folder: %s\n  Give a --dir "
                   "that you can write to",
                   path, strerror(errno));
  }
  sd_status status = sd_campaign_folder_open(path, out, err);
  if (status == SD_OK) {
    SD_TRY(sd_campaign_folder_check(out, wanted, err));
    if (out->shard_count == wanted->shard_count) return SD_OK;
    sd_campaign_folder_free(out);
  } else if (status != SD_NOT_FOUND) {
    return status;
  }
  SD_AUTO(json_t) *json = sd_must(json_object());
  sd_json_set_integer(json, "format", SD_CAMPAIGN_FORMAT);
  sd_json_set_text(json, "defect", wanted->defect);
  sd_json_set_text(json, "device", wanted->device);
  sd_json_set_text(json, "command", wanted->command);
  sd_json_set_integer(json, "shards", wanted->shard_count);
  SD_AUTO_FREE char *description = sd_format("%s/campaign.json", path);
  SD_TRY(sd_json_save(description, json, err));
  return sd_campaign_folder_open(path, out, err);
}

sd_status sd_campaign_folder_make(const char *path, const sd_conditions *conditions,
                                  int shard_count, sd_campaign_folder *out, sd_error *err) {
  SD_AUTO_CAMPAIGN_FOLDER wanted = {.defect = sd_copy_text(conditions->defect),
                                    .device = sd_copy_text(conditions->device),
                                    .shard_count = shard_count};
  return make_folder(path, &wanted, out, err);
}

sd_status sd_job_campaign_folder_make(const char *path, const char *const *command, int shard_count,
                                      sd_campaign_folder *out, sd_error *err) {
  SD_AUTO_BUFFER line = {0};
  sd_append_command(&line, command);
  SD_AUTO_CAMPAIGN_FOLDER wanted = {.command = sd_copy_text(sd_buffer_text(&line)),
                                    .shard_count = shard_count};
  return make_folder(path, &wanted, out, err);
}

void sd_campaign_list_shards(const sd_campaign_folder *folder, sd_strings *out) {
  SD_AUTO_FREE char *shards = sd_format("%s/shards", folder->path);
  sd_list_folders(shards, out);
}

char *sd_shard_path(const sd_campaign_folder *folder, int shard) {
  return sd_format("%s/shards/%d", folder->path, shard);
}

char *sd_shard_corpus(const char *shard_path, const char *target) {
  return sd_format("%s/corpus/%s", shard_path, target);
}

sd_status sd_shard_lock(const char *shard_path, int *fd, sd_error *err) {
  SD_TRY(sd_make_dirs(shard_path, err));
  SD_AUTO_FREE char *path = sd_format("%s/lock", shard_path);
  *fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (*fd < 0) return sd_fail_errno(err, "cannot write %s", path);
  sd_deadline deadline = sd_deadline_in(lock_patience_s);
  // Some cluster file systems have no locks, and there a shard has to go without.
  while (flock(*fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (sd_deadline_passed(deadline))
      return sd_fail(err, SD_INVALID,
                     "another campaign is running in %s\n  Wait for it, or give each its own "
                     "--shard or --dir",
                     shard_path);
    sd_sleep_until(sd_deadline_in(0.02));
  }
  return SD_OK;
}

bool sd_shard_is_finished(const char *shard_path) {
  SD_AUTO_FREE char *path = sd_format("%s/finished", shard_path);
  return access(path, F_OK) == 0;
}

sd_status sd_shard_set_finished(const char *shard_path, bool finished, sd_error *err) {
  SD_AUTO_FREE char *path = sd_format("%s/finished", shard_path);
  if (finished) return sd_write_file(path, sd_bytes_of(""), err);
  return unlink(path) == 0 || errno == ENOENT ? SD_OK
                                              : sd_fail_errno(err, "cannot remove %s", path);
}
