// alarm() shows nowhere in /proc. A candidate that sets one, and leaves it to kill the process, is
// how many tuners keep time; so before a job is ended, the processes concerned are asked.
#include <errno.h>

#include "hang/observe/sampler.h"
#include "process/calls.h"
#include "process/tracee.h"

typedef struct question {
  double left_s;
  bool repeats;
  pid_t tid;
  uint64_t code;
  uint64_t sp; // of the wait that it was seen in, or 0
} question;

static int ask(void *state) {
  question *q = state;
  sd_tracee tracee;
  int error = sd_tracee_stop(q->tid, &tracee);
  if (error) return error;
  bool has_moved = q->sp && sd_tracee_sp(&tracee) != q->sp;
  if (!has_moved) q->left_s = sd_tracee_alarm_left(&tracee, q->code, &q->repeats);
  // A signal that comes during the question releases the thread.
  has_moved |= !tracee.tid;
  sd_tracee_release(&tracee);
  return has_moved ? EAGAIN : 0;
}

static bool may_ask(const sd_thread *thread) {
  return thread->activity == SD_SPINNING || sd_restarts_unseen(thread);
}

// Its last system call, or failing that the vDSO's fallback for a clock that it cannot read.
static uint64_t page_with_system_call(const sd_hang_process *process, const sd_thread *thread) {
  const uint64_t page_mask = ~UINT64_C(4095);
  if (thread->activity == SD_BLOCKED)
    return (thread->sampler->call.pc - SD_SYSTEM_CALL_SIZE) & page_mask;
  return sd_find_vdso(process).start;
}

bool sd_observer_find_alarms(sd_observer *observer, const sd_pids *pids) {
  bool found = false;
  SD_EACH(pid, pids) {
    sd_hang_process *process = sd_find_process(&observer->snapshot, *pid);
    if (!process || process->doomed) continue;
    // If the command's own alarm kills it, the job has failed all the same.
    if (*pid == observer->snapshot.root && !process->has_timer) continue;
    SD_EACH(thread, &process->threads) {
      if (!may_ask(thread)) continue;
      question q = {.tid = thread->tid, .code = page_with_system_call(process, thread)};
      if (thread->activity == SD_BLOCKED) q.sp = thread->sampler->call.sp;
      int error = sd_run_tracer(ask, &q, 0);
      // The alarm may have come since the last look.
      found |= error == EAGAIN;
      if (!error && q.left_s > 0 && !(q.repeats && process->has_timer)) {
        process->sampler->alarm_until_s = observer->snapshot.watched_s + q.left_s + 1;
        found = true;
      }
      break;
    }
  }
  return found;
}
