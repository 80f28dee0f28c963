// summary.h: the gate's one report, made from those of its checks.
#pragma once

#include "ci/gate/run.h"

// Every run has a report.
void sd_summarise_checks(const sd_plan *plan, const sd_check_runs *runs, sd_report *report);
