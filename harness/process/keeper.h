// keeper.h: the process that stands between a tool and a job. Only job.c uses it.
#pragma once

#include "base/spawn.h"

// The keeper first sends an sd_keeper_start, then an sd_death for each process that it reaps.
typedef struct sd_keeper_start {
  pid_t pid; // -1 if the command could not be run
  sd_error err;
} sd_keeper_start;

// Runs in a forked child with all signals blocked. When `link` reaches its end, it ends every
// descendant and exits. It also exits when no descendant is left.
_Noreturn void sd_keeper_main(const sd_spawn_options *options, int link);
