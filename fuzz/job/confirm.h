// confirm.h: from an attempt that failed to a find that can be trusted and repeated.
#pragma once

#include "fuzz/job/attempt.h"

// Runs the attempt's plan again, and says in the finding how often it failed. One that does not
// fail again becomes a warning, unless it is a hang that was diagnosed. One that only needed more
// time loses its finding, or gets the one that came afterwards.
SD_MUST_USE sd_status sd_job_confirm(const sd_job_target *target, sd_job_attempt *attempt,
                                     sd_error *err);
// Replaces a confirmed attempt by the simplest that fails in the same way.
SD_MUST_USE sd_status sd_job_shrink(const sd_job_target *target, sd_job_attempt *attempt,
                                    sd_error *err);
// Tries a plan, with patience, until it fails, or has passed often enough to be believed. *out is
// the attempt that failed, or else one that took every step if any did.
SD_MUST_USE sd_status sd_job_replay(const sd_job_target *target, const sd_disturb_plan *plan,
                                    sd_job_attempt *out, sd_error *err);

// Whether the finding's plan failed in some rerun, and whether it passed in some.
bool sd_job_find_repeats(const sd_finding *finding);
bool sd_job_find_is_flaky(const sd_finding *finding);
// A relative directory in the file is taken from the file's own folder.
SD_MUST_USE sd_status sd_job_load_plan(const char *path, sd_plan_file *out, sd_error *err);
