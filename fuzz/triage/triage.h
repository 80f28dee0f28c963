// triage.h: what becomes of an input that an engine saved as failing. It is run again, matched with
// the causes known, saved, minimised and saved again. Use a triage from one thread at a time.
#pragma once

#include "fuzz/triage/finds.h"

// Owns what it holds.
typedef struct sd_triage {
  char *finds_folder;
  char *candidate_path;         // in the scratch folder
  char *reserve_path;           // a file to remove when the disk is full, to make room for a find
  sd_finds finds;               // complete even when the disk is full
  SD_LIST(uint64_t) signatures; // of failures already explained
} sd_triage;

void sd_triage_free(sd_triage *triage);

// Borrowed.
typedef struct sd_failing_input {
  sd_run_setup setup;
  sd_bytes input;
  bool ran_out_of_time;      // according to the engine
  bool is_starting_input;    // it was in the corpus, not made by the engine
  const char *engine_output; // may be NULL
  double campaign_seconds;
} sd_failing_input;

typedef enum sd_triage_result {
  SD_TRIAGE_HARMLESS, // a slow moment, or a warning
  SD_TRIAGE_KNOWN,
  SD_TRIAGE_NEW, // the last of `finds`
} sd_triage_result;

// Blocks for seconds. After a failure the input must be kept, to be examined again.
SD_MUST_USE sd_status sd_triage_examine(sd_triage *triage, const sd_failing_input *failing,
                                        sd_triage_result *out, sd_error *err);

// Whether a find that used to fail every time now passes every time.
SD_MUST_USE sd_status sd_triage_is_fixed(const sd_run_setup *setup, const sd_finding *finding,
                                         bool *out, sd_error *err);
