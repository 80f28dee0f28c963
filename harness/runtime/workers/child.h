// child.h: what the two hosts share: forking a child that runs on in this program, noticing its
// end, and writing to it without waiting.
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "base/spawn.h"

typedef struct mrt_child {
  pid_t pid;
  int exit_fd;      // readable once it has ended; -1 where the kernel or Valgrind has no pidfd
  int channel;      // a socket to it, or -1 once that has closed
  sd_buffer unsent; // from `sent` on
  size_t sent;
} mrt_child;

#define MRT_NO_CHILD ((mrt_child){.exit_fd = -1, .channel = -1})

// Returns twice, as fork does: child->pid is 0 in the child, and child->channel is each side's end.
// The child is called `name`, leads a process group, has the usual signals back at their defaults,
// and runs none of the parent's exit handlers. It must end by _exit.
SD_MUST_USE sd_status mrt_child_fork(const char *name, mrt_child *child, sd_error *err);

// In the child: closes every descriptor but the standard streams and those given.
void mrt_child_close_inherited(int keep, int keep_too);

// Queues `bytes` and sends what it can. A child that cannot be written to is killed.
void mrt_child_send(mrt_child *child, sd_bytes bytes);
// Sends more of what is queued. Poll the channel for POLLOUT while child->unsent.size is not 0.
void mrt_child_flush(mrt_child *child);

// Does not reap it, so that its id still names its process group and no other.
bool mrt_child_has_ended(const mrt_child *child, sd_exit_text *how);

// `deadline`, or sooner if this child's end can only be noticed by looking.
sd_deadline mrt_child_next_look(const mrt_child *child, sd_deadline deadline);

// As poll. If the kernel cannot poll just now, it pauses briefly and calls every descriptor ready,
// so what follows must not block.
void mrt_poll(struct pollfd *entries, size_t count, sd_deadline deadline);

// Closes the descriptors, reaps the child, and leaves MRT_NO_CHILD. A child that has not ended by
// the deadline is killed. One that even SIGKILL does not end, stuck in a driver, is left behind.
void mrt_child_reap(mrt_child *child, sd_deadline deadline);
