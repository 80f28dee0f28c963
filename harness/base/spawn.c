#include "base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/io.h"

static bool is_named_in(const char *const *entries, const char *entry) {
  size_t size = strcspn(entry, "=");
  for (; *entries; entries++)
    if (strcspn(*entries, "=") == size && strncmp(*entries, entry, size) == 0) return true;
  return false;
}

// The array is the caller's to free; its strings are borrowed.
static const char **merge_environment(const char *const *changes) {
  static const char *const no_changes[] = {NULL};
  if (!changes) changes = no_changes;
  size_t count = 1;
  for (char **entry = environ; entry && *entry; entry++) count++;
  for (const char *const *change = changes; *change; change++) count++;
  const char **merged = calloc(count, sizeof *merged);
  if (!merged) return NULL;
  const char **next = merged;
  for (char **entry = environ; entry && *entry; entry++)
    if (!is_named_in(changes, *entry)) *next++ = *entry;
  for (; *changes; changes++)
    if (strchr(*changes, '=') && !is_named_in(changes + 1, *changes)) *next++ = *changes;
  return merged;
}

static bool redirect_streams(const sd_spawn_options *options) {
  int sources[] = {options->stdin_fd, options->stdout_fd, options->stderr_fd};
  // Copied out of the way first, since one stream's source may be another's number.
  for (int stream = 0; stream < 3; stream++) {
    if (sources[stream] == SD_FD_INHERIT) continue;
    int fd =
        sources[stream] == SD_FD_NULL ? open("/dev/null", O_RDWR | O_CLOEXEC) : sources[stream];
    sources[stream] = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    if (sources[stream] < 0) return false;
  }
  for (int stream = 0; stream < 3; stream++)
    if (sources[stream] != SD_FD_INHERIT && dup2(sources[stream], stream) < 0) return false;
  return true;
}

// Handlers must not run in the child. Ignored signals stay so, as nohup needs, but for SIGPIPE.
static void reset_signals(void) {
  for (int number = 1; number < NSIG; number++) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) != 0 || action.sa_handler == SIG_DFL) continue;
    if (action.sa_handler != SIG_IGN || number == SIGPIPE) signal(number, SIG_DFL);
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
}

// Returns only on failure, with errno set.
static void become_program(const sd_spawn_options *options, const char **env, pid_t parent) {
  if (options->own_group && setpgid(0, 0) != 0) return;
  if (options->die_with_parent && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
    return;
  if (!redirect_streams(options)) return;
  for (size_t i = 0; i < options->pass_fd_count; i++)
    if (fcntl(options->pass_fds[i], F_SETFD, 0) != 0) return;
  if (options->directory && chdir(options->directory) != 0) return;
  (options->set_signals ? options->set_signals : reset_signals)();
  environ = (char **)env; // so that a changed PATH is the one searched
  execvp(options->argv[0], (char *const *)options->argv);
}

sd_status sd_spawn(const sd_spawn_options *options, pid_t *pid, sd_error *err) {
  *pid = -1;
  const char *name = options->argv[0];
  SD_AUTO_FREE const char **env = merge_environment(options->env);
  if (!env) return sd_fail(err, SD_NO_MEMORY, "out of memory starting %s", name);
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return sd_fail_errno(err, "cannot run %s", name);
  SD_AUTO_FD failure_in = ends[0];
  SD_AUTO_FD failure_out = ends[1];

  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pid_t parent = getpid();
  pid_t child = fork();
  int code = errno;
  if (child == 0) {
    become_program(options, env, parent);
    code = errno;
    _exit(write(failure_out, &code, sizeof code) < 0 ? 126 : 127);
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  sd_close(&failure_out);
  if (child > 0) {
    ssize_t got = TEMP_FAILURE_RETRY(read(failure_in, &code, sizeof code));
    if (got == 0) {
      *pid = child;
      return SD_OK;
    }
    if (got < 0) code = errno;
    sd_kill_child(child);
  }
  errno = code;
  if (options->directory)
    return sd_fail_errno(err, "cannot run %s in %s", name, options->directory);
  return sd_fail_errno(err, "cannot run %s", name);
}

sd_status sd_wait_child(pid_t pid, sd_deadline deadline, int *wait_status, sd_error *err) {
  // Polled, because Valgrind 3.19 has no pidfd and a library must leave SIGCHLD to its host.
  for (double pause_s = 50e-6;;) {
    pid_t reaped = waitpid(pid, wait_status, sd_deadline_is_none(deadline) ? 0 : WNOHANG);
    if (reaped == pid) return SD_OK;
    if (reaped < 0 && errno != EINTR) return sd_fail_errno(err, "waiting for process %d", pid);
    if (sd_deadline_passed(deadline))
      return sd_fail(err, SD_TIMEOUT, "process %d did not end in time", pid);
    sd_sleep_until(sd_deadline_min(deadline, sd_deadline_in(pause_s)));
    if (pause_s < 0.01) pause_s *= 1.5;
  }
}

int sd_kill_child(pid_t pid) {
  int wait_status = SIGKILL;
  if (pid <= 0) return wait_status;
  kill(pid, SIGKILL);
  while (waitpid(pid, &wait_status, 0) < 0 && errno == EINTR) continue;
  return wait_status;
}

sd_status sd_run(const sd_spawn_options *options, sd_deadline deadline, size_t output_max,
                 sd_buffer *output, int *wait_status, sd_error *err) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return sd_fail_errno(err, "cannot run %s", options->argv[0]);
  SD_AUTO_FD output_in = ends[0];
  SD_AUTO_FD output_out = ends[1];
  sd_spawn_options captured = *options;
  if (captured.stdout_fd == SD_FD_INHERIT) captured.stdout_fd = output_out;
  if (captured.stderr_fd == SD_FD_INHERIT) captured.stderr_fd = output_out;
  pid_t pid;
  SD_TRY(sd_spawn(&captured, &pid, err));
  sd_close(&output_out);
  if (sd_read_all(output_in, output_max, deadline, output, err) == SD_OK &&
      sd_wait_child(pid, deadline, wait_status, err) == SD_OK)
    return SD_OK;
  if (options->own_group) kill(-pid, SIGKILL);
  *wait_status = sd_kill_child(pid);
  return sd_wrap(err, "running %s", options->argv[0]);
}

int sd_processor_count(void) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  long online = sysconf(_SC_NPROCESSORS_ONLN);
  return online > 0 ? (int)online : 1;
}

sd_exit_text sd_describe_exit(int wait_status) {
  sd_exit_text out;
  const char *name = WIFSIGNALED(wait_status) ? sigabbrev_np(WTERMSIG(wait_status)) : NULL;
  if (name) snprintf(out.text, sizeof out.text, "was killed by SIG%s", name);
  else if (WIFSIGNALED(wait_status))
    snprintf(out.text, sizeof out.text, "was killed by signal %d", WTERMSIG(wait_status));
  else snprintf(out.text, sizeof out.text, "exited with status %d", WEXITSTATUS(wait_status));
  return out;
}
