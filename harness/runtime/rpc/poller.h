// poller.h: ppoll for a loop that waits on much the same descriptors every turn. A large set is
// kept in epoll, so that the kernel's work follows what changed and not how many there are.
#pragma once

#include <poll.h>
#include <signal.h>

#include "base/bytes.h"

// Start one as {.epoll = -1}.
typedef struct mrt_poller {
  // Whether epoll may be used: between two turns no descriptor is closed and its number reused.
  bool descriptors_are_stable;
  int epoll;
  uint64_t turn;
  sd_buffer records; // by descriptor
} mrt_poller;

void mrt_poller_free(mrt_poller *poller);

// As ppoll, for entries whose `revents` are zero. A `timeout_ms` of -1 is none.
int mrt_poller_wait(mrt_poller *poller, struct pollfd *entries, size_t count, int timeout_ms,
                    const sigset_t *mask);
