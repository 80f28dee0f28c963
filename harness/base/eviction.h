// eviction.h: the rules by which a listener that is full makes room. It drops the peer that has
// been silent for longest, and only when another is waiting to be accepted.
#pragma once

#include "base/deadline.h"

// How long a peer may stay silent whatever the crowd.
#define SD_EVICTION_GRACE_S 1.0

// Whether `fd`, which was just opened, leaves only the few descriptors that other work needs.
bool sd_descriptors_run_low(int fd);

// When the grace of a connection that was just accepted ends. Its time in the listen backlog
// counts, so a backlog of any length holds a client up for one grace in all. `socket` is -1 for a
// simulated connection.
sd_deadline sd_eviction_deadline(int64_t now_ns, int socket);
