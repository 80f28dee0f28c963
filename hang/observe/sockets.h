// sockets.h: the TCP and Unix sockets of this network namespace, from the kernel's sock_diag.
#pragma once

#include "hang/snapshot/snapshot.h"

// Replaces the snapshot's sockets with those that its processes hold, and their peers.
// Returns 0, or the errno with which the kernel refused.
int sd_read_sockets(sd_snapshot *snapshot);
