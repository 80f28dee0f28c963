// descriptors.h: another process's open descriptors. Nothing here waits for a file system.
#pragma once

#include <limits.h>

#include "process/proc.h"

// Appends their numbers. On false, errno says why.
bool sd_list_descriptors(pid_t tid, sd_pids *out);

typedef struct sd_descriptor_link {
  char target[PATH_MAX]; // a path, "pipe:[7]", "anon_inode:[eventfd]"
  mode_t type;           // these are 0 unless the status was asked for
  uint64_t inode, object;
} sd_descriptor_link;
bool sd_read_descriptor_link(pid_t tid, int fd, bool with_status, sd_descriptor_link *out);

// Replaces the contents of `out` with its fdinfo.
bool sd_read_descriptor_info(pid_t tid, int fd, sd_buffer *out);
// Whether a timerfd's fdinfo shows time left.
bool sd_parse_timer_armed(const char *text);

typedef enum sd_descriptor_kind {
  SD_FD_OTHER,
  SD_FD_FILE,
  SD_FD_PIPE,
  SD_FD_FIFO,
  SD_FD_SOCKET,
  SD_FD_EVENT,
  SD_FD_TIMER,
  SD_FD_SIGNAL,
  SD_FD_PROCESS,
} sd_descriptor_kind;

typedef struct sd_descriptor {
  int fd;
  sd_descriptor_kind kind;
  uint64_t object; // the same in every process that holds it
  bool readable, writable;
  bool armed;   // a running timer, or a signalfd that takes SIGALRM
  pid_t target; // of a pidfd
  bool outside; // someone who is not in the snapshot holds the other end too
  char *path;   // of a FIFO or file
} sd_descriptor;

// Files and FIFOs are SD_FD_OTHER unless `with_files`. The caller frees out->path.
bool sd_describe_descriptor(pid_t tid, int fd, bool with_files, sd_descriptor *out);

// Objects of different kinds never share an id. A socket's is its inode.
uint64_t sd_file_object(uint64_t major, uint64_t minor, uint64_t inode);
static inline uint64_t sd_pipe_object(uint64_t inode) { return inode | UINT64_C(1) << 62; }
static inline uint64_t sd_event_object(uint64_t id) { return id | UINT64_C(1) << 61; }
