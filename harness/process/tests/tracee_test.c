#include "process/tracee.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "testing/test.h"

static int stop_and_release(void *tid) {
  sd_tracee tracee;
  int error = sd_tracee_stop(*(pid_t *)tid, &tracee);
  sd_tracee_release(&tracee);
  return error;
}

SD_TEST(a_thread_that_has_exited_is_no_refusal) {
  pid_t child = fork();
  if (child == 0) {
    for (;;) pause();
  }
  sd_expect(sd_run_tracer(stop_and_release, &child, 0) == 0);
  kill(child, SIGKILL);
  siginfo_t end;
  sd_expect(waitid(P_PID, (id_t)child, &end, WEXITED | WNOWAIT) == 0);
  sd_expect(sd_run_tracer(stop_and_release, &child, 0) == EAGAIN);
  waitpid(child, NULL, 0);
}
