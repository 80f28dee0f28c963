// summary.h: the gate's one report, made from those of its checks.
#pragma once

#include "ci/gate/baseline.h"
#include "ci/gate/run.h"

// Every run has a report.
void sd_summarise_checks(const sd_plan *plan, const sd_check_runs *runs, sd_report *report);

// Points out the entries that matched nothing, where the checks saw enough to tell.
void sd_summarise_baseline(const sd_plan *plan, const sd_check_runs *runs,
                           const sd_baseline *baseline, const char *path, sd_report *report);
