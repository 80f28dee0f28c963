// proc.h: reading /proc. Any process may end at any moment, so every call may find nothing.
#pragma once

#include <sys/types.h>

#include "base/bytes.h"
#include "base/memory.h"

typedef SD_LIST(pid_t) sd_pids;
void sd_pids_free(sd_pids *pids);
#define SD_AUTO_PIDS SD_CLEANUP(sd_pids_free) sd_pids
bool sd_pids_contain(const sd_pids *pids, pid_t pid);

// False if /proc is not mounted, or numbers processes as another pid namespace does.
bool sd_proc_is_usable(void);

// /proc/PID/NAME, for reading; or -1, with errno.
int sd_proc_open(pid_t pid, const char *name);
// Replaces the contents of `out` with /proc/PID/NAME. On false, errno says why.
bool sd_proc_read(pid_t pid, const char *name, sd_buffer *out);

// As in /proc's masks of signals.
#define SD_SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

typedef struct sd_proc_stat {
  pid_t pid, parent, session;
  char name[64];
  char state;             // R, S, D, T, t, Z, ...
  unsigned flags;         // the kernel's PF_ flags
  uint64_t reaped_faults; // of the children it has waited for: this grows with each one
  uint64_t start_ticks;   // with the pid, this identifies a process
  int thread_count;
  uint64_t virtual_bytes, resident_pages;
  int wait_status; // of a zombie
} sd_proc_stat;

// `text` is the whole of a process's or a thread's stat file.
bool sd_proc_parse_stat(const char *text, sd_proc_stat *out);
bool sd_proc_read_stat(pid_t pid, sd_proc_stat *out);
// A zombie is not, and one that /proc hides from us is.
bool sd_is_alive(pid_t tid);

// These append to `out`.
// The entries of a folder whose names are numbers: "/proc", "/proc/1/task", "/proc/1/fd".
bool sd_proc_list_numbers(const char *folder, sd_pids *out);
void sd_proc_command(pid_t pid, sd_strings *out);

// For a forked helper, which a signal sent by the tool's name or command line must not reach. It
// overwrites this process's arguments.
void sd_proc_take_name(const char *name);
