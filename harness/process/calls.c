#include "process/calls.h"

#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "process/tracee.h"

enum { CALL_STOP = SIGTRAP | 0x80, PAUSE_MAX_US = 1000 };

typedef struct trace {
  pid_t tid;
  sd_deadline deadline;
  bool (*see)(void *state, const sd_traced_call *call);
  void *state;
} trace;

static bool await_stop(const trace *t, int *status) {
  for (int pause_us = 10; !sd_deadline_passed(t->deadline);) {
    pid_t stopped = waitpid(t->tid, status, __WALL | WNOHANG);
    if (stopped) return stopped == t->tid && WIFSTOPPED(*status);
    sd_sleep_until(sd_deadline_in(pause_us / 1e6));
    if (pause_us < PAUSE_MAX_US) pause_us *= 2;
  }
  return false;
}

static bool read_call(pid_t tid, sd_traced_call *call) {
  struct __ptrace_syscall_info info;
  if (ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, &info) <= 0) return false;
  call->has_returned = info.op == PTRACE_SYSCALL_INFO_EXIT;
  if (call->has_returned) {
    call->result = info.exit.rval;
    return true;
  }
  *call = (sd_traced_call){(long)info.entry.nr, .sp = info.stack_pointer,
                           .pc = info.instruction_pointer};
  memcpy(call->args, info.entry.args, sizeof call->args);
  return sd_has_native_calls(call->sp, call->pc);
}

static int follow(void *argument) {
  const trace *t = argument;
  sd_tracee tracee;
  int error = sd_tracee_stop(t->tid, &tracee);
  if (error) return error;
  sd_traced_call call = {.number = -1};
  long signal_number = 0;
  bool goes_on =
      !tracee.suspended && ptrace(PTRACE_SETOPTIONS, t->tid, 0, (long)PTRACE_O_TRACESYSGOOD) == 0;
  while (goes_on) {
    int status = 0;
    // A thread that does not stop in time is let go when this tracer ends, without an interruption.
    if (ptrace(PTRACE_SYSCALL, t->tid, 0, 0) != 0 || !await_stop(t, &status)) return 0;
    bool at_call = WSTOPSIG(status) == CALL_STOP, is_signal = !at_call && status >> 16 == 0;
    signal_number = is_signal ? WSTOPSIG(status) : 0;
    goes_on = at_call && read_call(t->tid, &call) && t->see(t->state, &call);
  }
  ptrace(PTRACE_DETACH, t->tid, 0, signal_number);
  return 0;
}

int sd_trace_calls(pid_t tid, sd_deadline deadline,
                   bool (*see)(void *state, const sd_traced_call *call), void *state) {
  return sd_run_tracer(follow, &(trace){tid, deadline, see, state}, 0);
}
