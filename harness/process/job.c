#include "process/job.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>

#include "base/io.h"
#include "process/interrupt.h"
#include "process/keeper.h"
#include "process/signals.h"

enum { DEATHS_KEPT = 64 };
static const double KILL_PATIENCE_S = 10;

struct sd_job {
  sd_job_settings settings;
  pid_t pid, keeper, guard;
  int link;
  atomic_bool guard_reaped, exited, lost_keeper;
  atomic_int wait_status;
  sd_death deaths[DEATHS_KEPT];
  size_t death_count; // ever
};

static pthread_mutex_t deaths_lock = PTHREAD_MUTEX_INITIALIZER;

static sd_status fork_guard(sd_job *job, const sd_spawn_options *options, sd_error *err) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
    return sd_fail_errno(err, "cannot run %s", options->argv[0]);
  job->link = ends[0];
  SD_AUTO_FD keeper_end = ends[1];
  job->guard = fork();
  if (job->guard == 0) sd_guard_main(options, &job->settings, keeper_end);
  if (job->guard < 0) return sd_fail_errno(err, "cannot run %s", options->argv[0]);
  job->guard_reaped = false;
  return SD_OK;
}

sd_status sd_job_start_with(const sd_spawn_options *options, sd_job_settings settings, sd_job **out,
                            sd_error *err) {
  *out = NULL;
  // They are held back until they can be passed on: the command is running well before then.
  SD_AUTO_BLOCKED_SIGNALS before = sd_signals_block();
  sd_interrupt_catch();
  SD_AUTO(sd_job) *job = sd_alloc(1, sizeof *job);
  *job = (sd_job){settings, .link = -1, .guard_reaped = true, .wait_status = SIGKILL};
  SD_TRY(fork_guard(job, options, err));
  sd_keeper_start start;
  if (recv(job->link, &start, sizeof start, 0) != sizeof start)
    return sd_fail(err, SD_CLOSED, "someone killed the process that was starting %s",
                   options->argv[0]);
  if (start.pid < 0 && (start.err.status == SD_NOT_FOUND || start.err.status == SD_DENIED))
    return sd_fail(err, SD_INVALID, "%s\n  Check the command's name, PATH and permissions",
                   start.err.message);
  if (start.pid < 0) {
    *err = start.err;
    return sd_error_status(err);
  }
  job->pid = start.pid;
  job->keeper = start.keeper;
  if (settings.forwards_signals) sd_interrupt_forward(job->link);
  // One that we inherited as blocked is the job's to block.
  for (int number = 1; number < NSIG && settings.forwards_signals; number++)
    if (sd_signal_is_forwarded(number)) sigdelset(&before, number);
  *out = SD_MOVE(job);
  return SD_OK;
}

static void close_link(sd_job *job) {
  if (job->settings.forwards_signals && job->link >= 0) sd_interrupt_forward(-1);
  sd_close(&job->link);
  job->exited = true;
}

void sd_job_free(sd_job *job) {
  if (!job) return;
  sd_job_end(job);
  free(job);
}

pid_t sd_job_pid(const sd_job *job) { return job->pid; }
pid_t sd_job_keeper(const sd_job *job) { return job->keeper; }
int sd_job_fd(sd_job *job) { return job->link; }
bool sd_job_has_exited(const sd_job *job) { return job->exited; }
int sd_job_wait_status(const sd_job *job) { return job->wait_status; }
bool sd_job_lost_keeper(const sd_job *job) { return job->lost_keeper; }

void sd_job_members(const sd_job *job, sd_pids *out) {
  if (!job->guard_reaped && sd_proc_is_usable()) sd_proc_descendants(job->keeper, out);
}

static void note_death(sd_job *job, const sd_death *death) {
  pthread_mutex_lock(&deaths_lock);
  job->deaths[job->death_count++ % DEATHS_KEPT] = *death;
  pthread_mutex_unlock(&deaths_lock);
  if (death->pid != job->pid || job->exited) return;
  job->wait_status = death->wait_status;
  job->exited = true;
}

bool sd_job_exited(sd_job *job) {
  while (job->link >= 0) {
    sd_death death;
    ssize_t got = recv(job->link, &death, sizeof death, MSG_DONTWAIT);
    // The keeper left with a signal unread. What it sent is still there.
    if (got < 0 && errno == ECONNRESET) continue;
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) break;
    bool is_over = got != sizeof death;
    if (is_over ? !job->exited : death.pid == SD_KEEPER_LOST) job->lost_keeper = true;
    else if (!is_over) note_death(job, &death);
    if (is_over) close_link(job);
  }
  return job->exited;
}

bool sd_job_wait(sd_job *job, sd_deadline deadline) {
  while (!sd_job_exited(job)) {
    if (sd_deadline_passed(deadline) || sd_interrupted()) return false;
    struct pollfd events[] = {{job->link, POLLIN}, {sd_interrupt_fd(), POLLIN}};
    poll(events, SD_COUNT(events), sd_deadline_poll_ms(deadline));
  }
  return true;
}

bool sd_job_death_after(const sd_job *job, int64_t after_ns, sd_death *out) {
  pthread_mutex_lock(&deaths_lock);
  size_t at = job->death_count > DEATHS_KEPT ? job->death_count - DEATHS_KEPT : 0;
  while (at < job->death_count && job->deaths[at % DEATHS_KEPT].when_ns <= after_ns) at++;
  bool found = at < job->death_count;
  if (found) *out = job->deaths[at % DEATHS_KEPT];
  pthread_mutex_unlock(&deaths_lock);
  return found;
}

static bool wait_for_guard(sd_job *job) {
  sd_deadline deadline = sd_deadline_in(job->settings.grace_s + KILL_PATIENCE_S);
  sd_error err;
  while (job->link >= 0 && sd_wait_fd(job->link, POLLIN, deadline, &err) == SD_OK)
    sd_job_exited(job);
  bool all_gone = job->link < 0;
  close_link(job);
  int ignored;
  if (all_gone && !job->guard_reaped)
    job->guard_reaped = sd_wait_child(job->guard, deadline, &ignored, &err) != SD_TIMEOUT;
  return all_gone;
}

bool sd_job_end(sd_job *job) {
  if (job->link >= 0) shutdown(job->link, SHUT_WR);
  else if (job->guard_reaped) return true;
  return wait_for_guard(job);
}

void sd_job_leave_running(sd_job *job) {
  sd_caught_signal request = {.number = SD_KEEPER_LET_GO};
  if (job->link >= 0) send(job->link, &request, sizeof request, MSG_NOSIGNAL);
  wait_for_guard(job);
}
