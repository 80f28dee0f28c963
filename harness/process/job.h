// job.h: a command and every process that descends from it.
//
// The command's parent is a keeper process that adopts its orphans, so that none leaves the tree,
// and that ends them all when the job is freed or this process dies, by SIGKILL too. The command
// stays in our process group unless the options say otherwise, so the terminal passes through, and
// it starts with the signal dispositions and mask that this process did.
//
// One thread owns a job. Functions that take it as const may be called from any.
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

typedef struct sd_job_settings {
  bool forwards_signals; // the command gets those sent to us, each once; one job at a time
  bool may_be_left;      // running, by sd_job_leave_running
  double grace_s;        // from SIGTERM to SIGKILL when it is ended; 0 kills at once
} sd_job_settings;

// Enough for a user's program to remove its files.
#define SD_JOB_GRACE_S 3.0

// It also starts catching interrupts: see interrupt.h. A command that does not exist or may not be
// run is SD_INVALID. The caller owns *out.
SD_MUST_USE sd_status sd_job_start_with(const sd_spawn_options *options, sd_job_settings settings,
                                        sd_job **out, sd_error *err);
static inline SD_MUST_USE sd_status sd_job_start(const sd_spawn_options *options, sd_job **out,
                                                 sd_error *err) {
  return sd_job_start_with(options, (sd_job_settings){0}, out, err);
}
// Ends the job first. Accepts NULL.
void sd_job_free(sd_job *job);
SD_DEFINE_AUTO(sd_job, sd_job_free)

pid_t sd_job_pid(const sd_job *job);
// The parent of the command and of the job's orphans. It is not a member.
pid_t sd_job_keeper(const sd_job *job);
// Appends the job's processes, parents first.
void sd_job_members(const sd_job *job, sd_pids *out);

// Readable when there is news for sd_job_exited. -1 once no process is left.
int sd_job_fd(sd_job *job);
// Reads the news, and says whether the command itself has ended; its descendants may live on.
// Never blocks.
bool sd_job_exited(sd_job *job);
// Waits for that. Returns false at the deadline, or on an interrupt.
bool sd_job_wait(sd_job *job, sd_deadline deadline);

// These give what sd_job_exited has learnt.
bool sd_job_has_exited(const sd_job *job);
// Once it has exited.
int sd_job_wait_status(const sd_job *job);
// Whether someone killed the keeper, which ends the job.
bool sd_job_lost_keeper(const sd_job *job);
// Copies the first of the latest deaths that came after `after_ns`. False if there is none.
bool sd_job_death_after(const sd_job *job, int64_t after_ns, sd_death *out);

// Ends every process of the job and waits for them. False if some are still there ten seconds after
// SIGKILL, as one that sleeps in a driver may be.
bool sd_job_end(sd_job *job);
// Lets the processes live on after the job is freed.
void sd_job_leave_running(sd_job *job);
