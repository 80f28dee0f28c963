#include "process/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/io.h"
#include "process/ending.h"
#include "process/fields.h"
#include "process/interrupt.h"
#include "process/scratch.h"
#include "process/signals.h"

// timeout(1) signals its child and then its group, which a job alone takes as one signal.
static const double SAME_SIGNAL_S = 0.02;
// How late the tool may be in telling us of a signal to the group.
static const double TOOL_LAG_S = 5;

enum { SIGNALS_REMEMBERED = 64 };

typedef struct witnessed_signal {
  int number;
  pid_t sender;
  int64_t when_ns;
  bool matched; // with the tool's copy
} witnessed_signal;

typedef struct keeper {
  int link, signal_fd;
  pid_t command; // -1 once it is reaped
  witnessed_signal witnessed[SIGNALS_REMEMBERED];
  size_t witnessed_count; // ever
} keeper;

// Reaps what has ended, and says whether any child is left.
static bool reap(void *context) {
  keeper *self = context;
  for (;;) {
    siginfo_t info = {0};
    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) != 0) return false;
    if (info.si_pid == 0) return true;
    sd_death death = {.pid = info.si_pid, .when_ns = sd_now_ns()};
    sd_proc_stat stat;
    if (sd_proc_read_stat(death.pid, &stat)) memcpy(death.name, stat.name, sizeof death.name - 1);
    waitpid(death.pid, &death.wait_status, 0);
    // News of an orphan is dropped if the tool is not reading; the command's end never is.
    bool is_command = death.pid == self->command;
    send(self->link, &death, sizeof death, MSG_NOSIGNAL | (is_command ? 0 : MSG_DONTWAIT));
    if (is_command) self->command = -1;
  }
}

static void report_loss(int link) {
  send(link, &(sd_death){.pid = SD_KEEPER_LOST}, sizeof(sd_death), MSG_NOSIGNAL);
}

static void read_signals(keeper *self) {
  struct signalfd_siginfo info;
  while (read(self->signal_fd, &info, sizeof info) == sizeof info)
    if (sd_signal_is_forwarded((int)info.ssi_signo))
      self->witnessed[self->witnessed_count++ % SIGNALS_REMEMBERED] =
          (witnessed_signal){(int)info.ssi_signo, (pid_t)info.ssi_pid, sd_now_ns()};
}

static bool job_has_had(keeper *self, const sd_caught_signal *caught) {
  bool was_seen = false;
  for (witnessed_signal *seen = self->witnessed; seen < self->witnessed + SIGNALS_REMEMBERED;
       seen++) {
    double allowed_s = seen->matched ? SAME_SIGNAL_S : TOOL_LAG_S;
    // A signal that reached the group while we were being forked comes without its sender.
    bool is_same_sender = seen->sender == caught->sender || seen->sender == 0;
    if (seen->number == caught->number && is_same_sender &&
        caught->when_ns <= sd_deadline_after(seen->when_ns, allowed_s).ns)
      was_seen = seen->matched = true;
  }
  return was_seen && getpgid(self->command) == getpgrp();
}

// False when the tool has closed its end.
static bool serve_tool(keeper *self) {
  sd_caught_signal caught;
  if (recv(self->link, &caught, sizeof caught, 0) != sizeof caught) return false;
  if (caught.number == SD_KEEPER_LET_GO) _exit(0);
  sd_sleep_until(sd_deadline_after(caught.when_ns, SAME_SIGNAL_S));
  read_signals(self);
  if (self->command < 0 || job_has_had(self, &caught)) return true;
  if (caught.is_queued) sigqueue(self->command, caught.number, caught.value);
  else kill(self->command, caught.number);
  return true;
}

// In the command, before exec. A signal to the group may have reached the keeper before the command
// was there.
static void inherit_signals(void) {
  SD_AUTO_BUFFER status = {0};
  if (sd_proc_is_usable()) sd_proc_read(getppid(), "status", &status);
  uint64_t pending = sd_parse_number(sd_buffer_text(&status), "ShdPnd:", 16);
  sigset_t own;
  sigpending(&own);
  for (int number = 1; number < NSIG; number++)
    if (pending & SD_SIGNAL_BIT(number) && sd_signal_is_forwarded(number) &&
        !sigismember(&own, number))
      kill(getpid(), number);
  sd_signals_restore();
}

// The last resort, for when all of our processes are killed at once.
static void inherit_signals_and_follow_keeper(void) {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  inherit_signals();
}

static sd_status start_command(keeper *self, sd_spawn_options options,
                               const sd_job_settings *settings, sd_error *err) {
  sigset_t all;
  sigfillset(&all);
  self->signal_fd = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
  if (self->signal_fd < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0)
    return sd_fail_errno(err, "cannot keep track of the command's processes");
  options.set_signals = settings->may_be_left ? inherit_signals : inherit_signals_and_follow_keeper;
  return sd_spawn(&options, &self->command, err);
}

// A descriptor opened with O_PATH is neither end of its pipe, until it is opened again.
static int reopen(int fd, int flags) {
  char path[32];
  snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
  return open(path, flags | O_CLOEXEC);
}

static int remember_pipe(int fd) {
  struct stat status;
  return fd > 0 && fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode) ? reopen(fd, O_PATH) : -1;
}

// `guard` gives one byte once the guard is safe from signals to our group, and ends with it.
static _Noreturn void keeper_main(const sd_spawn_options *options, const sd_job_settings *settings,
                                  int link, int guard) {
  keeper self = {.link = link, .signal_fd = -1, .command = -1};
  sd_keeper_start start = {.keeper = getpid()};
  char byte;
  if (read(guard, &byte, 1) != 1) _exit(0);
  start.pid = start_command(&self, *options, settings, &start.err) == SD_OK ? self.command : -1;
  sd_proc_take_name("sd-keeper");
  // It must hold no pipe or socket of the job's, or their ends would never be seen.
  int outputs[] = {remember_pipe(options->stdout_fd), remember_pipe(options->stderr_fd)};
  int kept[] = {link, guard, self.signal_fd, sd_scratch_hold_fd(), outputs[0], outputs[1]};
  sd_close_other_fds(0, kept, SD_COUNT(kept));
  send(link, &start, sizeof start, MSG_NOSIGNAL);

  struct pollfd events[] = {{link, POLLIN}, {self.signal_fd, POLLIN}, {guard, POLLIN}};
  while (reap(&self) && !events[2].revents) {
    if (poll(events, SD_COUNT(events), -1) < 0 && errno != EINTR) break;
    if (events[0].revents && !serve_tool(&self)) break;
    read_signals(&self);
  }
  if (events[2].revents) report_loss(link);
  // If the tool was killed, a line that the job prints as it cleans up must not break its pipe.
  for (size_t i = 0; i < SD_COUNT(outputs); i++) reopen(outputs[i], O_RDONLY | O_NONBLOCK);
  sd_end_descendants((sd_reaper){reap, &self}, settings->grace_s);
  _exit(0);
}

// Returns its wait status. A keeper that was stopped with its group could not end the job.
static int wait_for_keeper(pid_t pid, int link, int keeper_fd) {
  struct pollfd events[] = {{link, POLLRDHUP}, {keeper_fd, POLLIN}};
  while (poll(events, SD_COUNT(events), -1) < 0 && errno == EINTR) continue;
  kill(pid, SIGCONT);
  int status = 0;
  while (waitpid(pid, &status, WUNTRACED) == pid && WIFSTOPPED(status)) kill(pid, SIGCONT);
  return status;
}

void sd_guard_main(const sd_spawn_options *options, const sd_job_settings *settings, int link) {
  int ends[2];
  bool ready = prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 &&
               socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0;
  pid_t pid = ready ? fork() : -1;
  if (pid < 0) {
    sd_keeper_start start = {.pid = -1};
    sd_error_set_errno(&start.err, "cannot keep track of the command's processes");
    _exit(send(link, &start, sizeof start, MSG_NOSIGNAL) < 0);
  }
  if (pid == 0) {
    close(ends[0]);
    keeper_main(options, settings, link, ends[1]);
  }
  setsid(); // CI runners kill whole process groups
  int kept[] = {link, ends[0], sd_scratch_hold_fd()};
  sd_close_other_fds(0, kept, SD_COUNT(kept));
  sd_proc_take_name("sd-guard");
  send(ends[0], "", 1, MSG_NOSIGNAL);

  int status = wait_for_keeper(pid, link, ends[0]);
  if (WIFEXITED(status)) _exit(0);
  report_loss(link);
  sd_end_descendants((sd_reaper){reap, &(keeper){.link = link}}, settings->grace_s);
  _exit(0);
}
