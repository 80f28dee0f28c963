// observer.h: keeps a snapshot of a live process tree up to date. Use it from one thread.
// Routine looks read /proc and memory. They stop only running threads, for microseconds, and
// where pidfd_getfd is refused those that read a socket.
#pragma once

#include "hang/snapshot/snapshot.h"
#include "process/job.h"

typedef struct sd_observer sd_observer;

// Borrows the job for as long as the observer lives.
sd_observer *sd_observer_of_job(const sd_job *job);
// Leaves these threads out of the snapshot, and the processes that they lead. Borrows the list.
void sd_observer_ignore(sd_observer *observer, const sd_pids *tids);
// Also follows waits to processes outside the tree.
sd_observer *sd_observer_of_pid(pid_t pid);
void sd_observer_free(sd_observer *observer);
SD_DEFINE_AUTO(sd_observer, sd_observer_free)

typedef enum sd_look {
  // Trusts what it knew of threads that have not run. A thread that was woken but has yet to get a
  // CPU still looks blocked, so this can only suggest a hang.
  SD_LOOK_ROUTINE,
  // Reads everything again. Threads that two such looks both find blocked, and that did not run in
  // between, were all asleep at one moment.
  SD_LOOK_THOROUGH,
  // Thorough, for a guess that cannot end a job: it examines every loop, and takes a periodic
  // thread that is caught awake to be in its usual wait.
  SD_LOOK_LAST,
} sd_look;

// The snapshot belongs to the observer, and changes with each call below.
const sd_snapshot *sd_observer_look(sd_observer *observer, sd_look look);

// After a look: gives threads their device roles. One that has long been busy in a process with
// CUDA's driver is stopped for its stack.
void sd_observer_look_at_devices(sd_observer *observer, double stall_s);

// From then on, no more native stacks are read: the symbols of a large library take seconds.
void sd_observer_hurry(sd_observer *observer, sd_deadline deadline);

// Reads the stacks of these processes' blocked threads, stopping none, and with them sharpens what
// is known of their waits. Says whether it read any that it did not have.
bool sd_observer_read_stacks(sd_observer *observer, const sd_pids *pids);
// For threads judged hung: completes the stacks that need registers. It stops only those whose
// system call restarts unseen, or any if the job is `about_to_end`.
void sd_observer_finish_stacks(sd_observer *observer, const sd_pids *tids, bool about_to_end);

// Finds what the threads that sleep in a loop keep trying, which holds until the next look. It
// follows each through one lap, and blocks for up to two seconds.
void sd_observer_trace_pollers(sd_observer *observer, bool busy_ones_too);

// Names the processes that /proc has hidden at any time, with the remedy.
const sd_strings *sd_observer_invisible(const sd_observer *observer);

// For a job about to be ended: asks each process whether it has set an alarm that may end it,
// which /proc does not show. Says whether one has, or has just moved.
bool sd_observer_find_alarms(sd_observer *observer, const sd_pids *pids);
