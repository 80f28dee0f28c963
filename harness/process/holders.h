// holders.h: which process holds a socket.
#pragma once

#include "process/proc.h"

typedef struct sd_holder {
  pid_t pid; // 0 for none
  int fd;
} sd_holder;

// The first of `candidates` that holds the socket.
sd_holder sd_socket_holder(uint64_t inode, const sd_pids *candidates);
bool sd_socket_is_ours(uint64_t inode);

// The holders that were found last, the latest first. Zero is none.
typedef struct sd_holder_cache {
  sd_holder recent[16];
} sd_holder_cache;

// Searches the whole machine. The kernel has no index for this, so it looks first where a client's
// next socket nearly always is: in a recent holder, among `likely`, or in a new process.
sd_holder sd_search_socket_holder(uint64_t inode, const sd_pids *likely, sd_holder_cache *cache);
