// sockets.h: this machine's TCP and Unix sockets, from the kernel's sock_diag.
#pragma once

#include "process/proc.h"

typedef struct sd_socket {
  uint64_t inode;
  bool tcp;
  bool listening;
  uint64_t peer;        // 0 if there is none on this host, or it is not yet accepted
  uint64_t queued_at;   // the listener that has yet to accept it
  uint64_t accepted_by; // the listener that it came from
  uint64_t unread, unsent;
  bool spoke_last;
  char local[112], remote[56];
} sd_socket;
typedef SD_LIST(sd_socket) sd_sockets;

// Replaces the contents of `out` with every socket that has an inode, sorted by it. Returns 0, or
// the errno with which some could not be read.
int sd_read_sockets(sd_sockets *out);
