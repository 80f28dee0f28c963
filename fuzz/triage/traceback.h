// traceback.h: findings from what a Python fuzz target printed as it died. Each is NULL if the
// output has no such report, and the caller owns it.
#pragma once

#include "report/finding.h"

// From Atheris's report of an exception that the target did not catch.
sd_finding *sd_finding_from_exception(const char *output);
// From faulthandler's report of a fatal signal.
sd_finding *sd_finding_from_fatal_error(const char *output);
