// sleepers.h: finds threads that a test left in one long sleep, after which they may well end.
// Use it from the watch's thread.
#pragma once

#include "process/job.h"

typedef struct sd_sleepers sd_sleepers;

// The threads that the job's command has now do not count. Borrows the job.
sd_sleepers *sd_sleepers_new(const sd_job *job);
// Accepts NULL.
void sd_sleepers_free(sd_sleepers *sleepers);

// Whether a new thread is still in the timed wait that it was in at the first call.
// False once 30 seconds have passed since that call.
bool sd_sleepers_remain(sd_sleepers *sleepers);
