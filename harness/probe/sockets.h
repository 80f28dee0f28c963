// sockets.h: this machine's TCP sockets, and the processes that hold them. It only reads /proc.
#pragma once

#include "process/proc.h"

// Whether someone other than this process has a connection that the server on `port` has accepted.
bool sd_port_serves_others(uint16_t port);

// The inode of the socket that listens on `port`, or 0.
uint64_t sd_listener_inode(uint16_t port);
// The inode of the socket at the `from_port` end of a connection, or 0 if that end is elsewhere.
uint64_t sd_connection_inode(uint16_t from_port, uint16_t to_port);

bool sd_socket_is_ours(uint64_t inode);
// The first of `candidates` that holds the socket, or 0.
pid_t sd_socket_holder(uint64_t inode, const sd_pids *candidates);
