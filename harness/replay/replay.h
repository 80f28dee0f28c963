// replay.h: runs each mode's workload under its detector, with the defect and with the cure.
#pragma once

#include "replay/catalogue.h"
#include "report/report.h"

typedef enum sd_twin { SD_TWIN_DEFECT, SD_TWIN_CURED, SD_TWIN_COUNT } sd_twin;

typedef struct sd_twin_run {
  sd_strings command;  // the bare workload
  sd_strings detector; // the words after `shakedown` that were run
  sd_report *report;   // the detector's; NULL until it has run
} sd_twin_run;

typedef struct sd_replayed {
  const sd_mode *mode;
  sd_twin_run twins[SD_TWIN_COUNT];
} sd_replayed;

typedef SD_LIST(sd_replayed) sd_replay;
void sd_replay_free(sd_replay *replay);
#define SD_AUTO_REPLAY SD_CLEANUP(sd_replay_free) sd_replay

// Adds a mode, unless it is there already. `device` is NULL for the workload's default.
SD_MUST_USE sd_status sd_replay_add(sd_replay *replay, const sd_mode *mode, const char *device,
                                    sd_error *err);

// Blocks, with up to `jobs` detectors running, and calls `finished` as each mode ends.
// SD_INTERRUPTED leaves the modes that had not ended without a report.
SD_MUST_USE sd_status sd_replay_run(sd_replay *replay, size_t jobs,
                                    void (*finished)(const sd_replayed *), sd_error *err);

static inline bool sd_replayed_is_done(const sd_replayed *replayed) {
  return replayed->twins[SD_TWIN_DEFECT].report && replayed->twins[SD_TWIN_CURED].report;
}
