#include "runtime/rpc/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>

#include "base/io.h"
#include "base/spawn.h"
#include "runtime/rpc/poller.h"

static const int stop_signals[] = {SIGTERM, SIGINT, SIGHUP};
static const double start_patience_s = 60, stop_patience_s = 10;
static volatile sig_atomic_t stop_asked;

static void note_stop(int signal_number) { stop_asked = 1; }

// Blocks the signals, so that they arrive only inside ppoll and none is missed.
static void catch_stop_signals(sigset_t *before) {
  sigset_t caught;
  sigemptyset(&caught);
  for (size_t i = 0; i < SD_COUNT(stop_signals); i++) {
    struct sigaction old;
    sigaction(stop_signals[i], NULL, &old);
    if (old.sa_handler == SIG_IGN && stop_signals[i] == SIGHUP) continue; // started by nohup
    sigaddset(&caught, stop_signals[i]);
    sigaction(stop_signals[i], &(struct sigaction){.sa_handler = note_stop}, NULL);
  }
  pthread_sigmask(SIG_BLOCK, &caught, before);
  signal(SIGPIPE, SIG_IGN);
}

// Stops when `stop_fd` has events or, with a `waiting_mask`, when a signal has asked for it.
static sd_status drive(mrt_machine *machine, int stop_fd, const sigset_t *waiting_mask,
                       sd_error *err) {
  SD_CLEANUP(mrt_poller_free) mrt_poller poller = {machine->descriptors_are_stable, .epoll = -1};
  SD_CLEANUP(mrt_watches_free) mrt_watches watches = {0};
  for (;;) {
    size_t count = 0;
    mrt_machine_watch(machine, &watches, &count);
    mrt_slot stop = stop_fd < 0 ? 0 : mrt_watch(&watches, stop_fd, POLLIN);
    int ready = mrt_poller_wait(&poller, (struct pollfd *)watches.entries.data, stop ? stop : count,
                                sd_deadline_poll_ms(watches.wake), waiting_mask);
    if (ready < 0 && errno != EINTR) return sd_fail_errno(err, "poll");
    if ((waiting_mask && stop_asked) || mrt_events(&watches, stop)) return SD_OK;
    if (ready >= 0) machine->step(machine, &watches);
  }
}

sd_status mrt_serve_until(mrt_machine *machine, int stop_fd, sd_error *err) {
  return drive(machine, stop_fd, NULL, err);
}

sd_status mrt_serve(mrt_machine *machine, sd_error *err) {
  sigset_t before;
  stop_asked = 0;
  catch_stop_signals(&before);
  sigset_t waiting_mask = before;
  for (size_t i = 0; i < SD_COUNT(stop_signals); i++) sigdelset(&waiting_mask, stop_signals[i]);
  sd_status status = drive(machine, -1, &waiting_mask, err);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return status;
}

typedef sd_status open_machine(const void *options, mrt_machine **out, sd_error *err);

typedef struct start_report {
  sd_error error;
  sd_address address;
} start_report;

static int run_child(open_machine *open_it, const void *options, int report_fd) {
  sd_close_other_fds(STDERR_FILENO + 1, &report_fd, 1);
  start_report report;
  memset(&report, 0, sizeof report);
  SD_AUTO(mrt_machine) *machine = NULL;
  report.error.status = open_it(options, &machine, &report.error);
  if (machine) report.address = machine->address;
  sd_error err;
  if (sd_write_all(report_fd, &report, sizeof report, SD_NO_DEADLINE, &err) != SD_OK) return 1;
  close(report_fd);
  return machine && mrt_serve(machine, &err) == SD_OK ? 0 : 1;
}

static sd_status start(const char *name, open_machine *open_it, const void *options,
                       mrt_daemon *out, sd_error *err) {
  *out = (mrt_daemon){0};
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return sd_fail_errno(err, "cannot start %s", name);
  SD_AUTO_FD read_end = ends[0], write_end = ends[1];
  pid_t parent = getpid();
  fflush(NULL);
  pid_t pid = fork();
  if (pid < 0) return sd_fail_errno(err, "cannot start %s", name);
  if (pid == 0) {
    catch_stop_signals(NULL);
    prctl(PR_SET_NAME, name);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    _exit(getppid() == parent ? run_child(open_it, options, write_end) : 1);
  }
  sd_close(&write_end);
  out->pid = pid;
  start_report report;
  sd_status status =
      sd_read_exact(read_end, &report, sizeof report, sd_deadline_in(start_patience_s), err);
  if (status == SD_OK && report.error.status == SD_OK) {
    out->address = report.address;
    return SD_OK;
  }
  if (status == SD_OK) *err = report.error;
  mrt_daemon_stop(out);
  return sd_wrap(err, "cannot start %s", name);
}

static sd_status open_server(const void *options, mrt_machine **out, sd_error *err) {
  return mrt_server_open(options, out, err);
}

static sd_status open_tracker(const void *options, mrt_machine **out, sd_error *err) {
  return mrt_tracker_open(options, out, err);
}

sd_status mrt_daemon_start_server(const mrt_server_options *options, mrt_daemon *out,
                                  sd_error *err) {
  return start("mrt-server", open_server, options, out, err);
}

sd_status mrt_daemon_start_tracker(const mrt_tracker_options *options, mrt_daemon *out,
                                   sd_error *err) {
  return start("mrt-tracker", open_tracker, options, out, err);
}

void mrt_daemon_stop(mrt_daemon *daemon) {
  if (daemon->pid <= 0) return;
  kill(daemon->pid, SIGTERM);
  int wait_status = 0;
  sd_error ignored;
  if (sd_wait_child(daemon->pid, sd_deadline_in(stop_patience_s), &wait_status, &ignored) ==
      SD_TIMEOUT)
    sd_kill_child(daemon->pid);
  daemon->pid = 0;
}
