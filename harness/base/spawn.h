// spawn.h: start a program, and wait for it with a deadline.
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "base/bytes.h"
#include "base/deadline.h"

enum { SD_FD_INHERIT = 0, SD_FD_NULL = -1 };

// Borrowed for the call only. Zero in any field but `argv` means "as in this process".
typedef struct sd_spawn_options {
  const char *const *argv; // ends with NULL; argv[0] is looked up on PATH
  const char *const *env;  // ends with NULL; "NAME=value" sets, a bare "NAME" removes
  const char *directory;
  int stdin_fd, stdout_fd, stderr_fd; // a descriptor, SD_FD_INHERIT or SD_FD_NULL
  const int *pass_fds;                // stay open in the program, though close-on-exec here
  size_t pass_fd_count;
  bool own_group;       // leads a new process group
  bool die_with_parent; // gets SIGKILL when the calling thread ends
  // Runs in the child just before exec, with every signal blocked, in place of the usual reset.
  void (*set_signals)(void);
} sd_spawn_options;

// The program starts with no signal blocked. If it cannot be run, the error says why and no child
// is left. Otherwise the caller must reap *pid.
SD_MUST_USE sd_status sd_spawn(const sd_spawn_options *options, pid_t *pid, sd_error *err);

// Reaps a child. On SD_TIMEOUT it is still running.
SD_MUST_USE sd_status sd_wait_child(pid_t pid, sd_deadline deadline, int *wait_status,
                                    sd_error *err);
// Sends SIGKILL to a child that is not yet reaped, and reaps it. Returns its wait status.
int sd_kill_child(pid_t pid);

// Runs a program to its end, and appends to `output` what it writes to those of its standard output
// and error that `options` leaves at SD_FD_INHERIT. At the deadline, or past `output_max` bytes, it
// is killed, with its group if it has its own.
SD_MUST_USE sd_status sd_run(const sd_spawn_options *options, sd_deadline deadline,
                             size_t output_max, sd_buffer *output, int *wait_status, sd_error *err);

// How many processors this process may run on: at least one.
int sd_processor_count(void);

typedef struct sd_exit_text {
  char text[48];
} sd_exit_text;
// "exited with status 3" or "was killed by SIGSEGV".
sd_exit_text sd_describe_exit(int wait_status);
