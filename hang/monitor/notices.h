// notices.h: what is printed while a stuck job goes on, so that its log has the diagnosis even if
// someone else kills it.
#pragma once

#include "hang/monitor/watcher.h"

// Zero it, then set `watch`.
typedef struct sd_notices {
  sd_watch *watch;
  SD_LIST(uint64_t) said; // fingerprints
  double next_check_s, next_inspection_s, inspection_gap_s;
} sd_notices;

void sd_notices_free(sd_notices *notices);

// After a tick that gave no verdict. It may look again, and block for a few seconds.
void sd_notices_update(sd_notices *notices, sd_watcher *watcher);
