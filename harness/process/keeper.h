// keeper.h: the two processes that stand between a tool and a job. Only job.c uses them.
//
// The keeper is the command's parent. It stays in the tool's process group, and so learns which
// signals the job has had already. Its parent, the guard, is in a session of its own. Each ends the
// job if the other is killed, and the keeper does when the tool's end of the link closes.
#pragma once

#include "process/job.h"

// The keeper first sends an sd_keeper_start, then an sd_death for each process that it reaps.
typedef struct sd_keeper_start {
  pid_t pid; // -1 if the command could not be run
  pid_t keeper;
  sd_error err;
} sd_keeper_start;

// The pid of an sd_death which says that the keeper or the guard was killed.
enum { SD_KEEPER_LOST = 0 };
// The tool sends an sd_caught_signal for each signal to pass on. With this number, both leave and
// the job lives on.
enum { SD_KEEPER_LET_GO = 0 };

// Runs in a forked child with all signals blocked, and exits when no descendant is left.
_Noreturn void sd_guard_main(const sd_spawn_options *options, const sd_job_settings *settings,
                             int link);
