#include "runtime/workers/child.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio_ext.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/io.h"
#include "runtime/device/device.h"

static const double look_every_s = 0.01;
static const double kill_patience_s = 5;

// A kernel that calls exit() must not run the handlers that belong to the parent.
static void exit_at_once(int status, void *unused) {
  fflush(stdout);
  _exit(status);
}

static void become_child(const char *name) {
  static const int signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGCHLD};
  setpgid(0, 0);
  prctl(PR_SET_NAME, name);
  for (size_t i = 0; i < SD_COUNT(signals); i++) signal(signals[i], SIG_DFL);
  // Outside the terminal's foreground group, writing to it could otherwise stop this process.
  signal(SIGTTOU, SIG_IGN);
  SD_AUTO_FD nothing = open("/dev/null", O_RDONLY);
  if (nothing >= 0) dup2(nothing, STDIN_FILENO);
  __fpurge(stdout);
  on_exit(exit_at_once, NULL);
}

static int open_exit_fd(pid_t pid) {
  static atomic_bool unsupported; // Valgrind 3.19 prints a warning at each attempt
  int fd = unsupported ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
  if (fd < 0 && errno == ENOSYS) unsupported = true;
  return fd;
}

sd_status mrt_child_fork(const char *name, mrt_child *child, sd_error *err) {
  if (mrt_devices_forbid_fork())
    return sd_fail(err, SD_INVALID,
                   "cannot fork %s: it would inherit a driver that works only in this process\n"
                   "  Make the pool, with a managed host, before the first use of the device.",
                   name);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return sd_fail_errno(err, "cannot make a socket for %s", name);
  SD_AUTO_FD ours = ends[0];
  SD_AUTO_FD theirs = ends[1];
  sigset_t mask, before;
  sigfillset(&mask);
  pthread_sigmask(SIG_SETMASK, &mask, &before);
  pid_t pid = fork();
  int code = errno;
  if (pid == 0) {
    become_child(name);
    sigemptyset(&before);
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  errno = code;
  if (pid < 0) return sd_fail_errno(err, "cannot fork %s", name);
  if (pid > 0) setpgid(pid, pid); // here too, so that the group exists before it is signalled
  *child = (mrt_child){.pid = pid,
                       .exit_fd = pid ? open_exit_fd(pid) : -1,
                       .channel = sd_move_fd(pid ? &ours : &theirs)};
  // The child's copy of the parent's end goes with everything else that it inherited.
  if (pid == 0) sd_move_fd(&ours);
  return SD_OK;
}

void mrt_child_close_inherited(int keep, int keep_too) {
  sd_close_other_fds(STDERR_FILENO + 1, (int[]){keep, keep_too}, 2);
}

void mrt_child_send(mrt_child *child, sd_bytes bytes) {
  sd_buffer_append(&child->unsent, bytes.data, bytes.size);
  mrt_child_flush(child);
}

void mrt_child_flush(mrt_child *child) {
  while (child->sent < child->unsent.size && !child->unsent.failed) {
    ssize_t count = send(child->channel, child->unsent.data + child->sent,
                         child->unsent.size - child->sent, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0) child->sent += (size_t)count;
    else if (errno == EAGAIN) return;
    else if (errno != EINTR) break;
  }
  if (child->sent < child->unsent.size || child->unsent.failed) kill(child->pid, SIGKILL);
  sd_buffer_clear(&child->unsent);
  child->sent = 0;
}

bool mrt_child_has_ended(const mrt_child *child, sd_exit_text *how) {
  siginfo_t info = {0};
  if (TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT))) {
    *how = (sd_exit_text){"has ended"}; // the program ignores SIGCHLD, or reaps children itself
    return true;
  }
  if (info.si_pid == 0) return false;
  *how = sd_describe_exit(info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0)
                                                     : W_EXITCODE(0, info.si_status));
  return true;
}

sd_deadline mrt_child_next_look(const mrt_child *child, sd_deadline deadline) {
  return child->exit_fd >= 0 ? deadline : sd_deadline_min(deadline, sd_deadline_in(look_every_s));
}

void mrt_poll(struct pollfd *entries, size_t count, sd_deadline deadline) {
  if (poll(entries, count, sd_deadline_poll_ms(deadline)) >= 0 || errno == EINTR) return;
  sd_sleep_until(sd_deadline_min(deadline, sd_deadline_in(look_every_s)));
  for (size_t i = 0; i < count; i++)
    if (entries[i].fd >= 0) entries[i].revents = entries[i].events;
}

void mrt_child_reap(mrt_child *child, sd_deadline deadline) {
  sd_close(&child->channel);
  sd_close(&child->exit_fd);
  sd_buffer_free(&child->unsent);
  int wait_status;
  sd_error err;
  if (child->pid > 0 && sd_wait_child(child->pid, deadline, &wait_status, &err) == SD_TIMEOUT) {
    kill(child->pid, SIGKILL);
    (void)!sd_wait_child(child->pid, sd_deadline_in(kill_patience_s), &wait_status, &err);
  }
  *child = MRT_NO_CHILD;
}
