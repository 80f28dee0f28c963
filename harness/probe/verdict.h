// verdict.h: from what a check saw to its findings.
#pragma once

#include "probe/run.h"

// Names the fault that has just been caused, and starts the recovery clock.
void sd_probe_fault(sd_probe *probe, const char *format, ...) SD_PRINTF(2, 3);

// SD_FAILED, and a `wrong-result` to come, unless the bytes are equal.
SD_MUST_USE sd_status sd_probe_compare(sd_probe *probe, const char *what, sd_bytes got,
                                       sd_bytes expected, sd_error *err);

// Whether a failure with this status is the server's or tracker's doing.
bool sd_is_peer_failure(sd_status status);

// Makes the check's finding out of a failure, unless it has one. Call it while the scene still
// stands, since it looks at the server. `of_fresh_client` tells a failure to recover from a failure
// towards the client that was causing the fault.
void sd_probe_blame(sd_probe *probe, bool of_fresh_client, const sd_error *err);
// Gives the check a finding of its own wording, and returns SD_FAILED.
SD_MUST_USE sd_status sd_probe_object(sd_probe *probe, const char *kind, sd_error *err,
                                      const char *format, ...) SD_PRINTF(4, 5);
// Moves the check's finding, if it has one, to the report.
void sd_probe_publish(sd_probe *probe);
// Adds a warning to the report. The check goes on.
void sd_probe_warn(sd_probe *probe, const char *kind, const char *format, ...) SD_PRINTF(3, 4);
// Marks a finding as the current check's, with the command that repeats it.
void sd_probe_claim(const sd_probe *probe, sd_finding *finding);
