// judge.h: what the detectors' reports say about a replayed mode.
#pragma once

#include "replay/replay.h"

// These need a mode that is done.
// The error in the run with the defect that has the mode's kind, certainty and culprit, or NULL.
const sd_finding *sd_replayed_catch(const sd_replayed *replayed);
bool sd_replayed_cure_is_clean(const sd_replayed *replayed);
// "caught", "MISSED" or "unseen"; for the cured twin "clean", "NOT CLEAN" or "unseen".
const char *sd_replayed_outcome(const sd_replayed *replayed, sd_twin twin);

// Adds "modes", and a finding for each missed defect and unclean cure among those that are done.
void sd_replay_judge(const sd_replay *replay, sd_report *report);
// Adds the table of the modes that are done.
void sd_replay_tabulate(const sd_replay *replay, sd_report *report);
