// judge.h: the verdict on a history. A pure function: it reads neither clock nor /proc.
#pragma once

#include "leak/history.h"
#include "leak/judge/rules.h"
#include "report/report.h"

// Adds the findings, what could not be judged, a summary, the series and the detail "trials".
void sd_leak_judge(const sd_history *history, const sd_leak_rules *rules, sd_report *report);

// The same in two steps, so that only the stacks which matter need be given names in between.
typedef struct sd_leak_suspects sd_leak_suspects;
// The caller owns the result, which borrows the history.
sd_leak_suspects *sd_leak_search(const sd_history *history);
void sd_leak_suspects_free(sd_leak_suspects *suspects);
SD_DEFINE_AUTO(sd_leak_suspects, sd_leak_suspects_free)
// The caller owns the list.
sd_ids sd_leak_stacks_needed(const sd_leak_suspects *suspects, const sd_leak_rules *rules);
// Call it once.
void sd_leak_report(sd_leak_suspects *suspects, const sd_leak_rules *rules, sd_report *report);
