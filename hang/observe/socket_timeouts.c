// Whether a blocking call on a socket has SO_RCVTIMEO or SO_SNDTIMEO, which /proc does not show.
#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "hang/observe/sampler.h"
#include "process/tracee.h"

// A stop makes a timeout start afresh, so it comes early; but not for each brief wait.
static const double STOP_AFTER_S = 0.4;
// Going into the stop, and back into the call.
enum { SLEEPS_PER_STOP = 2 };

static uint64_t count_sleeps(sd_observer *observer, pid_t tid) {
  const char *status = sd_read_task_file(observer, tid, "status");
  return status ? sd_parse_number(status, "voluntary_ctxt_switches:", 10) : UINT64_MAX;
}

static bool is_same_call(const sd_call *one, const sd_call *other) {
  return one->number == other->number && one->sp == other->sp && one->pc == other->pc &&
         one->args[0] == other->args[0];
}

// "No timeout" holds only for that very wait. The opposite holds for as long as the thread comes
// back to the call, since a stop in each wait could keep the timeout from ever expiring.
static bool has_answer(sd_observer *observer, const sd_thread *thread) {
  const sd_timeout_answer *answer = &thread->sampler->timeout_answer;
  return is_same_call(&answer->call, &thread->sampler->call) &&
         (answer->timed || count_sleeps(observer, thread->tid) <= answer->sleeps + SLEEPS_PER_STOP);
}

bool sd_has_socket_timeout(sd_observer *observer, const sd_hang_process *process, sd_thread *thread,
                           int fd, bool writes) {
  SD_AUTO_FD pidfd = (int)syscall(SYS_pidfd_open, process->pid, 0);
  SD_AUTO_FD copy = pidfd < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, pidfd, fd, 0);
  if (copy >= 0) {
    struct timeval limit = {0};
    socklen_t size = sizeof limit;
    return getsockopt(copy, SOL_SOCKET, writes ? SO_SNDTIMEO : SO_RCVTIMEO, &limit, &size) ||
           limit.tv_sec || limit.tv_usec;
  }
  if (errno == ESRCH || errno == EBADF) return true;
  observer->borrow_error = errno;
  if (has_answer(observer, thread)) return thread->sampler->timeout_answer.timed;
  thread->sampler->timeout_assumed = true;
  return true;
}

typedef struct question {
  pid_t tid;
  sd_timeout_answer answer;
} question;

// As signal(7) says, a stop makes a socket call fail if it has a timeout, and restart if not.
static int ask(void *state) {
  question *q = state;
  sd_tracee tracee;
  int error = sd_tracee_stop(q->tid, &tracee);
  if (error) return error;
  q->answer.timed = sd_tracee_call_failed(&tracee);
  bool was_waiting = sd_tracee_sp(&tracee) == q->answer.call.sp &&
                     (q->answer.timed || sd_tracee_call_restarts(&tracee));
  sd_tracee_release(&tracee);
  return was_waiting ? 0 : EAGAIN;
}

void sd_ask_for_socket_timeouts(sd_observer *observer) {
  // A process that we did not start is not stopped in a call that may be timed.
  if (!observer->job || !observer->borrow_error || sd_is_thorough(observer)) return;
  SD_EACH(process, &observer->snapshot.processes) {
    SD_EACH(thread, &process->threads) {
      sd_thread_sampler *sampler = thread->sampler;
      if (!sampler->timeout_assumed || thread->still_s < STOP_AFTER_S ||
          sd_stop_cuts_short(&sampler->call))
        continue;
      question q = {thread->tid, {sampler->call, count_sleeps(observer, thread->tid)}};
      if (sd_run_tracer(ask, &q, 0) == 0) sampler->timeout_answer = q.answer;
    }
  }
}
