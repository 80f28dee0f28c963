// memory_host.h: a pool's host whose workers are the real state machines, in memory, on a virtual
// clock of its own. A job runs at once inside the host's wait; what its worker says is stamped with
// the time that the job claims to have spent, and reaches the pool when the clock gets there.
//
// The host is also an oracle: it fails if the pool waits for something that cannot come, if two
// runs overlap in a worker, or if a process that a job started outlives its worker's slot.
#pragma once

#include "runtime/workers/host.h"

enum { MEMORY_WORKERS_MAX = 3 };

SD_MUST_USE mrt_host_maker memory_host_new;
// The host that this thread made last. It belongs to its pool.
mrt_host *memory_host_latest(void);

// What can happen to a host from outside, while its pool is not waiting.
void memory_host_fragment(mrt_host *host, size_t piece_max);
void memory_host_kill(mrt_host *host, size_t slot);
void memory_host_freeze(mrt_host *host, size_t slot);
void memory_host_refuse_spawns(mrt_host *host, size_t count);
// Its manager dies.
void memory_host_lose(mrt_host *host);

// What a job can do to the process that it runs in.
typedef struct memory_process {
  bool has_child, child_ignores_sigterm;
  bool device_ruined;
  uint64_t runs, damaged_in_run; // the latter is 0 if nothing has damaged it
} memory_process;

memory_process *job_process(void);
void job_spend(double seconds);
void job_crash(void);
