// disturb.h: seeded changes of CPU affinity and priority, which bring out rare interleavings.
#pragma once

#include <sched.h>

#include "hang/snapshot/snapshot.h"

typedef struct sd_disturbance {
  uint64_t random;
  cpu_set_t allowed; // the CPUs that we were given
} sd_disturbance;

// Gives this thread a random choice of CPUs and a random scheduling policy, for a job to inherit.
sd_disturbance sd_disturbance_begin(uint64_t seed);
// Takes that back, once the job has started.
void sd_disturbance_spare_caller(const sd_disturbance *disturbance);
// Moves one thread of the snapshot to other CPUs, or changes its priority.
void sd_disturb(sd_disturbance *disturbance, const sd_snapshot *snapshot);
