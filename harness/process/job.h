// job.h: a command and every process that descends from it. Use a job from one thread.
//
// The command's parent is a keeper process that adopts its orphans, so that none leaves the tree,
// and that ends them all when the job is freed or this process dies, by SIGKILL too. The command
// stays in our process group unless the options say otherwise, so the terminal passes through.
#pragma once

#include "base/spawn.h"
#include "process/tree.h"

typedef struct sd_job sd_job;

// The end of the command or of an orphan. Other processes are reaped by their own parents.
typedef struct sd_death {
  pid_t pid;
  int wait_status;
  int64_t when_ns;
  char name[16];
} sd_death;

// It also starts catching interrupts: see interrupt.h. A command that does not exist or may not be
// run is SD_INVALID. The caller owns *out.
SD_MUST_USE sd_status sd_job_start(const sd_spawn_options *options, sd_job **out, sd_error *err);
// Ends the job first. Accepts NULL.
void sd_job_free(sd_job *job);
SD_DEFINE_AUTO(sd_job, sd_job_free)

pid_t sd_job_pid(const sd_job *job);
// The parent of the command and of the job's orphans. It is not a member.
pid_t sd_job_keeper(const sd_job *job);
// Appends the job's processes, parents first.
void sd_job_members(const sd_job *job, sd_pids *out);

// Passes our signals on to the command until it exits: see sd_interrupt_forward. One job at a time.
void sd_job_forward_signals(sd_job *job);

// Readable when there is news for sd_job_exited. -1 once no process is left.
int sd_job_fd(const sd_job *job);
// Whether the command itself has ended; its descendants may live on. Never blocks.
bool sd_job_exited(sd_job *job);
// Waits for that. Returns false at the deadline, and, unless signals are forwarded, on an
// interrupt.
bool sd_job_wait(sd_job *job, sd_deadline deadline);
// Once it has exited.
int sd_job_wait_status(const sd_job *job);
// The latest deaths that sd_job_exited has learnt of, oldest first; NULL past the last.
const sd_death *sd_job_death(const sd_job *job, size_t index);

// Kills every process of the job and waits for them. False if some are still there after ten
// seconds, as one that sleeps in a driver may be.
bool sd_job_end(sd_job *job);
// Lets the processes live on after the job is freed.
void sd_job_leave_running(sd_job *job);
