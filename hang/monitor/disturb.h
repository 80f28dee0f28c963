// disturb.h: seeded changes of CPU affinity and priority, for the races that pass no call of
// the C library, and so no turn of harness/disturb.
#pragma once

#include <sched.h>

#include "hang/snapshot/snapshot.h"

typedef struct sd_placement {
  uint64_t random;
  cpu_set_t allowed; // the CPUs that we were given
} sd_placement;

// Gives this thread a random choice of CPUs and a random scheduling policy, for a job to inherit.
sd_placement sd_placement_begin(uint64_t seed);
// Takes that back, once the job has started.
void sd_placement_spare_caller(const sd_placement *placement);
// Moves one thread of the snapshot to other CPUs, or changes its priority.
void sd_placement_change(sd_placement *placement, const sd_snapshot *snapshot);
