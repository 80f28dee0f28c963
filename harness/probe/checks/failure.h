// failure.h: a sequence that the server failed, and making it shorter. These calls block.
#pragma once

#include "probe/checks/steps.h"

typedef struct sd_sequence_failure {
  sd_probe_steps steps; // up to the one that failed
  sd_finding *finding;  // NULL if they passed
  uint64_t symptom;     // a hash of how the server failed, whatever the steps were
  bool has_recurred;    // while it was being shrunk
} sd_sequence_failure;

void sd_sequence_failure_free(sd_sequence_failure *failure);
#define SD_AUTO_SEQUENCE_FAILURE SD_CLEANUP(sd_sequence_failure_free) sd_sequence_failure

// Runs failure->steps, on a restarted server if the last ones failed. A failure of the server's is
// SD_OK with a finding. SD_LIMIT if no working server can be had.
SD_MUST_USE sd_status sd_probe_try_steps(sd_probe *probe, sd_sequence_failure *failure,
                                         sd_error *err);
// Replaces it with the shortest failure of the same kind that is found by the deadline. It stays
// whole if this fails, as sd_probe_try_steps does.
SD_MUST_USE sd_status sd_probe_shrink(sd_probe *probe, sd_sequence_failure *failure,
                                      sd_deadline deadline, sd_error *err);
// Gives the finding its steps, and a command that runs them with `options` added.
void sd_probe_name_steps(sd_probe *probe, const sd_sequence_failure *failure, const char *options);
// Whether a fresh client can measure. Unlike sd_probe_recover, it leaves no finding.
SD_MUST_USE sd_status sd_probe_check_service(sd_probe *probe, sd_error *err);
