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

// These ask the kernel for just the TCP sockets in question. 0 means that there is none.
uint64_t sd_listener_inode(uint16_t port);
// The other end of our own connection `fd`, if a process of this machine has it open. The cost is
// the same however many sockets there are.
uint64_t sd_peer_inode(int fd);

typedef SD_LIST(uint64_t) sd_inodes;
// Appends the client's end of each connection that the server on `port` has accepted, with 0 for
// one on another machine. Clients that have closed their end are left out.
void sd_port_clients(uint16_t port, sd_inodes *out);
