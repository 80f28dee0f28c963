// explain.h: from an input to a finding, through the sanitizers, the oracles or the hang diagnosis.
#pragma once

#include "fuzz/triage/attempt.h"
#include "report/finding.h"

// Owns what it holds.
typedef struct sd_explanation {
  sd_finding *finding; // NULL if the input passed
  bool is_hang;        // the finding came from the hang diagnosis
  sd_buffer output;    // of the target
} sd_explanation;

void sd_explanation_free(sd_explanation *explanation);
#define SD_AUTO_EXPLANATION SD_CLEANUP(sd_explanation_free) sd_explanation

// Both replace *out. An input that runs out of time goes on to sd_explain_hang.
SD_MUST_USE sd_status sd_explain(const sd_run_setup *setup, const char *path, sd_explanation *out,
                                 sd_error *err);
// Runs the input under `shakedown hang`, for a few times the input timeout at most. One that ends
// late gives a warning; one that ends in time, or crashes, gives no finding.
SD_MUST_USE sd_status sd_explain_hang(const sd_run_setup *setup, const char *path,
                                      sd_explanation *out, sd_error *err);

// The first failure that a target's output tells of, or NULL. The caller owns it.
sd_finding *sd_finding_from_output(const sd_subject *subject, const char *output);

// Adds what every fuzz finding has: the target, the input, and the command that repeats it.
void sd_finding_set_input(sd_finding *finding, const sd_run_setup *setup, const char *path,
                          sd_bytes input);
// For a finding whose file has moved.
void sd_finding_move_input(sd_finding *finding, const char *path);
