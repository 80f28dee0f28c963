// saved.h: a snapshot as JSON, to be diagnosed later or on another machine.
#pragma once

#include "hang/snapshot/snapshot.h"

enum { SD_SNAPSHOT_FORMAT = 2, SD_SNAPSHOT_SIZE_MAX = 64 << 20 };

json_t *sd_snapshot_to_json(const sd_snapshot *snapshot);
// Free *out whatever the status. An error names the field at fault.
SD_MUST_USE sd_status sd_snapshot_from_json(const json_t *json, sd_snapshot *out, sd_error *err);
