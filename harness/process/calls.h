// calls.h: following a thread's system calls for a moment.
#pragma once

#include <sys/types.h>

#include "base/deadline.h"
#include "process/arch/x86_64/calls.h"

typedef struct sd_traced_call {
  long number;
  uint64_t args[6];
  uint64_t sp, pc;
  bool has_returned;
  int64_t result; // a negative errno on failure
} sd_traced_call;

// Shows `see` each call as it begins and as it returns, with the thread stopped, until `see` says
// false or the deadline passes. It interrupts the call that the thread is in, so that must be one
// which restarts. Returns 0, or the errno with which ptrace refused.
int sd_trace_calls(pid_t tid, sd_deadline deadline,
                   bool (*see)(void *state, const sd_traced_call *call), void *state);
