// parse.h: the text of /proc files. Pure functions that take any NUL-ended text.
#pragma once

#include "hang/snapshot/snapshot.h"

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

// What follows `key` at the start of a line, or NULL.
const char *sd_parse_field(const char *text, const char *key);
// 0 if the field is missing.
uint64_t sd_parse_number(const char *text, const char *key, int base);

typedef struct sd_mapping {
  uint64_t start, end, offset;
  uint64_t object; // 0 if anonymous
  uint64_t inode;
  bool writable, executable, shared, deleted;
  char path[256]; // cut to fit
} sd_mapping;

typedef struct sd_epoll_member {
  int fd;
  uint32_t events;
} sd_epoll_member;

// Each reads the next well-formed entry and moves *text past it. False at the end.
bool sd_parse_mapping(const char **text, sd_mapping *out);
bool sd_parse_epoll_member(const char **text, sd_epoll_member *out);
bool sd_parse_held_lock(const char **text, sd_file_lock *out);

// Whether a timerfd's fdinfo shows time left.
bool sd_parse_timer_armed(const char *text);

// Objects of different kinds never share an id. A socket's is its inode.
uint64_t sd_file_object(uint64_t major, uint64_t minor, uint64_t inode);
static inline uint64_t sd_pipe_object(uint64_t inode) { return inode | UINT64_C(1) << 62; }
static inline uint64_t sd_event_object(uint64_t id) { return id | UINT64_C(1) << 61; }
