// launcher.h: a server or tracker that the probe starts and restarts from a shell command.
#pragma once

#include "base/file.h"
#include "process/job.h"

// Zero with a `command` is one that is not running. It stays usable after sd_launcher_stop.
typedef struct sd_launcher {
  const char *command; // borrowed; NULL when the probe was given none
  sd_job *job;
  char folder[PATH_MAX]; // its TMPDIR and its log, so that killing it leaves nothing behind
} sd_launcher;

// Ends any earlier run, and does not wait for this one to be ready. `env` may be NULL.
SD_MUST_USE sd_status sd_launcher_start(sd_launcher *launcher, const char *const *env,
                                        sd_error *err);
// Kills every process of the command, and waits for them.
void sd_launcher_stop(sd_launcher *launcher);

// Whether the command has failed and left no process. One that exits with 0 may have started the
// server somewhere else.
bool sd_launcher_has_failed(sd_launcher *launcher);
// The outermost process of the command that holds the socket listening on `port`, or 0.
pid_t sd_launcher_listener(const sd_launcher *launcher, uint16_t port);
// The outermost ancestor of that process with no shell between them, or 0: the server without its
// wrappers, which pass no signal on and explain nothing.
pid_t sd_launcher_program(const sd_launcher *launcher, uint16_t port);
void sd_launcher_signal_all(const sd_launcher *launcher, int signal_number);
// Forgets what it has written so far, which in a night could fill the disk.
void sd_launcher_clear_log(const sd_launcher *launcher);
// Appends the last lines that this run wrote to its standard error.
void sd_launcher_last_words(const sd_launcher *launcher, size_t count, sd_strings *out);
