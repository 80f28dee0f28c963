#include "process/keeper.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/io.h"
#include "process/job.h"
#include "process/scratch.h"

typedef struct keeper {
  int link;
  pid_t command;
} keeper;

// Reaps what has ended, and says whether any child is left.
static bool reap(const keeper *self) {
  for (;;) {
    siginfo_t info = {0};
    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return false;
    if (info.si_pid == 0) return true;
    sd_death death = {.pid = info.si_pid, .when_ns = sd_now_ns()};
    sd_proc_stat stat;
    if (sd_proc_read_stat(death.pid, &stat)) memcpy(death.name, stat.name, sizeof death.name - 1);
    waitpid(death.pid, &death.wait_status, 0);
    // News of an orphan is dropped if the tool is not reading; the command's end never is.
    send(self->link, &death, sizeof death,
         MSG_NOSIGNAL | (death.pid == self->command ? 0 : MSG_DONTWAIT));
  }
}

// Only our own children are signalled, so no pid can have been reused. Theirs become ours in turn.
static void end_descendants(const keeper *self) {
  sigset_t child_ended;
  sigemptyset(&child_ended);
  sigaddset(&child_ended, SIGCHLD);
  for (sd_deadline deadline = sd_deadline_in(60); reap(self) && !sd_deadline_passed(deadline);) {
    SD_AUTO_PIDS children = {0};
    sd_proc_children(getpid(), &children);
    SD_EACH(child, &children) kill(*child, SIGKILL);
    sigtimedwait(&child_ended, NULL, &(struct timespec){.tv_nsec = 20000000});
  }
}

static sd_status start_command(keeper *self, const sd_spawn_options *options, int *ended_fd,
                               sd_error *err) {
  sigset_t child_ended;
  sigemptyset(&child_ended);
  sigaddset(&child_ended, SIGCHLD);
  signal(SIGCHLD, SIG_DFL);
  *ended_fd = signalfd(-1, &child_ended, SFD_CLOEXEC);
  if (*ended_fd < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
    return sd_fail_errno(err, "cannot keep track of the command's processes");
  return sd_spawn(options, &self->command, err);
}

void sd_keeper_main(const sd_spawn_options *options, int link) {
  keeper self = {.link = link, .command = -1};
  sd_keeper_start start = {0};
  int ended_fd = -1;
  start.pid = start_command(&self, options, &ended_fd, &start.err) == SD_OK ? self.command : -1;
  // CI runners kill whole process groups. A new group alone would change whether the command's
  // counts as orphaned, and with that how the terminal treats it.
  setsid();
  prctl(PR_SET_NAME, "sd-keeper");
  // It must hold no pipe or socket of the job's, or their ends would never be seen.
  int kept[] = {link, ended_fd, sd_scratch_hold_fd()};
  sd_close_other_fds(0, kept, SD_COUNT(kept));
  send(link, &start, sizeof start, MSG_NOSIGNAL);

  struct pollfd events[] = {{.fd = link, .events = POLLIN}, {.fd = ended_fd, .events = POLLIN}};
  while (reap(&self) && !events[0].revents) {
    struct signalfd_siginfo ignored;
    if (poll(events, SD_COUNT(events), -1) < 0 && errno != EINTR) break;
    if (events[1].revents && read(ended_fd, &ignored, sizeof ignored) < 0) break;
  }
  end_descendants(&self);
  _exit(0);
}
