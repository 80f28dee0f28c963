// thread.h: starts the runtime's own threads.
#pragma once

#include "base/error.h"

#include <pthread.h>

// Starts a joinable thread called `name` (a constant of at most 15 characters). It blocks every
// signal but those that its own faults raise, so that the program's handlers run on the program's
// threads.
SD_MUST_USE sd_status mrt_thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                                       void *argument, sd_error *err);
