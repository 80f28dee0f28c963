// disturb.h: seeded changes of CPU affinity and priority, which bring out rare interleavings.
#pragma once

#include <sched.h>

#include "hang/snapshot/snapshot.h"
#include "process/job.h"

typedef struct sd_disturbance {
  uint64_t random;
  cpu_set_t allowed; // the CPUs that we were given
} sd_disturbance;

// As sd_job_start, on a random choice of CPUs and under a random scheduling policy.
SD_MUST_USE sd_status sd_start_disturbed(const sd_spawn_options *options, uint64_t seed,
                                         sd_disturbance *disturbance, sd_job **out, sd_error *err);
// Moves one thread of the snapshot to other CPUs, or changes its priority.
void sd_disturb(sd_disturbance *disturbance, const sd_snapshot *snapshot);
