// causes.h: the failures of a long search, one for each cause. Failures of one kind with one
// symptom count as one cause, and the shrunk sequences that bring it on are its triggers.
#pragma once

#include "probe/checks/failure.h"

enum { SD_PROBE_CAUSES_MAX = 50, SD_PROBE_TRIGGERS_MAX = 100 }; // the latter for each cause

typedef struct sd_probe_cause {
  sd_sequence_failure example; // the most telling one so far
  size_t failure_count;
  SD_LIST(sd_probe_steps) triggers;
} sd_probe_cause;

typedef SD_LIST(sd_probe_cause) sd_probe_causes;
void sd_probe_causes_free(sd_probe_causes *causes);

// NULL if its cause is new.
sd_probe_cause *sd_probe_causes_find(const sd_probe_causes *causes,
                                     const sd_sequence_failure *failure);
// May take the failure's finding.
void sd_probe_causes_add(sd_probe_causes *causes, sd_sequence_failure *failure);
// The steps without each one that would complete a trigger. Otherwise a shallow bug would cost a
// restart in every sequence, and hide those behind it.
sd_probe_steps sd_probe_causes_avoid(const sd_probe_causes *causes, const sd_probe_steps *steps);
// Moves a finding for each cause to the report.
void sd_probe_causes_publish(sd_probe_causes *causes, sd_report *report);
