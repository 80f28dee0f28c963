// rescue.h: a call that may crash or run out of memory without ending this process, and so the job.
// A tuner that rewrites a library while we read its symbols is enough for a SIGBUS.
#pragma once

#include "base/error.h"

// SD_FAILED if the function was abandoned. Whatever it held is lost, and what it was changing must
// not be used again. Any thread may call it.
SD_MUST_USE sd_status sd_rescue(void (*function)(void *), void *argument, sd_error *err);
