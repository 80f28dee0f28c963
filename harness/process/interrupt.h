// interrupt.h: Ctrl-C and its relatives, turned into something that a loop can notice, so that the
// tool can clean up and still write its report.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

// From now on SIGINT, SIGTERM, SIGHUP and SIGQUIT are recorded instead of ending this process,
// unless they were ignored at start-up. SIGPIPE and SIGXFSZ do nothing, so that the write fails.
// May be called again.
void sd_interrupt_catch(void);
// They end this process again. For when nothing is left to save, and a write may block.
void sd_interrupt_release(void);

// The first such signal, or 0.
int sd_interrupted(void);
// Whether the latest one came at that time or after it.
bool sd_interrupted_since(int64_t when_ns);
// Readable for good once sd_interrupted() is not 0. Poll it; do not read it.
int sd_interrupt_fd(void);

typedef struct sd_caught_signal {
  int number;
  pid_t sender; // 0 for the kernel
  int64_t when_ns;
  bool is_queued; // with a value
  union sigval value;
} sd_caught_signal;

// Also sends an sd_caught_signal to the socket for each signal that is meant for a job, starting
// with an interrupt that has already come. -1 stops that.
void sd_interrupt_forward(int socket);
