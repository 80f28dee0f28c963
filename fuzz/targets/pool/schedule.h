// schedule.h: lets one of a pool's threads run at a time, and the input choose which at each of the
// pool's synchronisation points. A zero chooses the highest-numbered thread that can go on.
#pragma once

#include "fuzz/support/target.h"
#include "runtime/threads/pool.h"

enum { THREADS_MAX = 3 };

// How a forked child exits when all of its threads wait.
enum { EXIT_WAITS_FOR_LOST_THREADS = 77 };

// Starts with the caller as the only thread, and gives the hooks for a new pool.
mrt_pool_hooks schedule_start(sd_fuzz_input *choices);

// In a forked child: only the caller is left, and further choices come from `choices`.
void schedule_after_fork(sd_fuzz_input *choices);

// How many of the pool's threads exist, the caller aside.
int schedule_members(void);
