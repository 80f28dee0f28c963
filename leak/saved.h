// saved.h: a history as JSON, with all else that the verdict of its run rested on.
#pragma once

#include "leak/history.h"
#include "leak/judge/rules.h"
#include "report/report.h"

enum { SD_HISTORY_FORMAT = 1, SD_HISTORY_SIZE_MAX = 256 << 20 };

// `before` is the report as it was before the judge added to it: how the job ended, what could not
// be seen, and any hang.
json_t *sd_history_to_json(const sd_history *history, const sd_leak_rules *rules,
                           const sd_report *before);
// The three are empty at first, and the caller frees them whatever the result. Every position and
// count is checked, so that the judge can trust them.
SD_MUST_USE sd_status sd_history_from_json(const json_t *json, sd_history *history,
                                           sd_leak_rules *rules, sd_report *before, sd_error *err);
