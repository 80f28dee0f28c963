// reruns.h: judges a test that is run a few times in the process at the root of a census. Too few
// runs for a trend, so the rule is that of CPython's regrtest -R: it must grow with every one.
// Use it from the census's thread.
#pragma once

#include "leak/census.h"
#include "leak/judge/rules.h"

typedef struct sd_reruns sd_reruns;

// Whether the test runner acquired this for itself.
typedef bool sd_runner_stack_test(const sd_stack *stack);

// Borrows the census, which must take no other samples, and is never finished.
sd_reruns *sd_reruns_new(sd_census *census, sd_runner_stack_test *is_runners);
// Accepts NULL.
void sd_reruns_free(sd_reruns *reruns);

// Nothing that is held now is the next test's.
void sd_reruns_start(sd_reruns *reruns);

typedef enum sd_rerun_step {
  SD_RERUN_DONE,    // the next test may follow
  SD_RERUN_COLLECT, // collect garbage, and recount
  SD_RERUN_WAIT,    // give threads and processes a moment to end, and recount
  SD_RERUN_AGAIN,   // run the test again, collect garbage, and count
} sd_rerun_step;

// After a run. With SD_RERUN_DONE, any leaks have been added to `found`.
sd_rerun_step sd_reruns_count(sd_reruns *reruns, const sd_leak_rules *rules, sd_report *found);
// The same, in place of the latest count.
sd_rerun_step sd_reruns_recount(sd_reruns *reruns, const sd_leak_rules *rules, sd_report *found);
// After SD_RERUN_WAIT: restarts the time that threads and processes are given to end.
void sd_reruns_wait_longer(sd_reruns *reruns);

// Adds what could not be counted.
void sd_reruns_report_gaps(const sd_reruns *reruns, sd_report *report);
