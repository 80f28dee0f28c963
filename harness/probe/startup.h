// startup.h: bringing the server up, and finding out what it can do. These calls block.
#pragma once

#include "probe/run.h"

// Starts what the probe has commands for and is not running, with `env` (or NULL) added for the
// server, and waits until a client is served. The error explains what answered instead.
SD_MUST_USE sd_status sd_probe_bring_up(sd_probe *probe, const char *const *env, sd_error *err);
SD_MUST_USE sd_status sd_probe_bring_up_tracker(sd_probe *probe, sd_error *err);
// Kills the server, if the probe can start it again.
void sd_probe_take_down(sd_probe *probe);
// Both, within a check: the recovery clock starts when the new server has served a client.
SD_MUST_USE sd_status sd_probe_restart(sd_probe *probe, sd_error *err);
// After a failure: restarts what the probe started, and finds out whether the rest still serves.
SD_MUST_USE sd_status sd_probe_revive(sd_probe *probe, sd_error *err);

// Learns the dialect, whether the kernel loads, the form of the time evaluator and the accelerator.
SD_MUST_USE sd_status sd_probe_survey(sd_probe *probe, sd_error *err);
