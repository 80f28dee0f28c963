// conformance.h: one suite for every back end. An absent device skips it, and a broken one fails.
#pragma once

#include "runtime/kernel/tests/fixtures.h"

// Each back end's test program defines these two.
extern const DLDevice device_under_test;
// A module with scale(values, float factor, int offset) and churn(values, long rounds).
sd_bytes conformance_kernels(void);

// Adds the suite to the program's tests. Call it from a constructor.
void conformance_add_tests(void);

// Whether the device is there; if not, the running test has been skipped.
bool device_is_present(void);
