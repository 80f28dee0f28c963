// suite.h: the monitors of a process that runs one test after another, and tells the watch which.
// The requests that they answer are in docs/internals/pytest.md.
#pragma once

#include "ci/gate/baseline.h"
#include "hang/hang.h"

// Ends the job when a test hangs or runs out of time. The report's detail "stuck" then has the
// test's failure. It copies the options, and borrows the baseline.
sd_monitor sd_test_hang_monitor(const sd_hang_options *options, sd_baseline *baseline);

// Says which tests to run again, and whether they leak. It borrows the baseline, and must come
// after the other in the watch.
sd_monitor sd_test_leak_monitor(sd_baseline *baseline, bool accepts_uncounted_cuda);

// Applies the baseline to what was found in one test, and moves the findings to `report`. Gives
// {"text": all of them, "error": the first error, "accepted": a reason}, which the caller owns.
json_t *sd_conclude_test(const char *test, sd_report *found, sd_baseline *baseline,
                         sd_report *report);
