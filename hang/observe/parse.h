// parse.h: the text of /proc files. Pure functions that take any NUL-ended text.
#pragma once

#include "hang/snapshot/snapshot.h"
#include "process/fields.h"
#include "process/maps.h"

// A thread's `syscall` file.
typedef struct sd_call {
  bool running;
  long number; // -1 if it is blocked outside a system call
  uint64_t args[6];
  uint64_t sp, pc;
} sd_call;
bool sd_parse_call(const char *text, sd_call *out);

// A thread's `schedstat` file.
typedef struct sd_run_counts {
  uint64_t run_ns, queued_ns, slices;
} sd_run_counts;
bool sd_parse_run_counts(const char *text, sd_run_counts *out);

typedef struct sd_epoll_member {
  int fd;
  uint32_t events;
} sd_epoll_member;

// Each reads the next well-formed entry and moves *text past it. False at the end.
bool sd_parse_epoll_member(const char **text, sd_epoll_member *out);
bool sd_parse_held_lock(const char **text, sd_file_lock *out);
