// judge.h: the verdict on a history. A pure function: it reads neither clock nor /proc.
#pragma once

#include "leak/history.h"
#include "leak/judge/rules.h"
#include "report/report.h"

enum { SD_TRIALS_MIN = 20 };

// Adds the findings, what could not be seen, a summary, and the details "trials" and "series".
void sd_judge(const sd_history *history, const sd_stack_source *stacks, const sd_leak_rules *rules,
              sd_report *report);

// Whether a lifetime is over and so short or so long ago that its series will never be looked at.
bool sd_judge_will_ignore(const sd_history *history, const sd_lifetime *lifetime);
