// conclude.h: from a census to a report, by way of its history.
#pragma once

#include "leak/census.h"
#include "leak/judge/rules.h"

// Finishes the census and adds the verdict on it to the report. Unless `history_path` is NULL, the
// history is saved there; if that fails, the report says so and is not clean.
void sd_leak_conclude(sd_census *census, const sd_leak_rules *rules, const char *history_path,
                      sd_report *report);
