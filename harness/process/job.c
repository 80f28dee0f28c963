#include "process/job.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include "base/io.h"
#include "process/interrupt.h"
#include "process/keeper.h"

enum { DEATHS_KEPT = 64 };

struct sd_job {
  pid_t pid, keeper;
  int link;
  bool keeper_reaped, exited, forwards_signals;
  int wait_status;
  sd_death deaths[DEATHS_KEPT];
  size_t death_count; // ever
};

static sd_status fork_keeper(sd_job *job, const sd_spawn_options *options, sd_error *err) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
    return sd_fail_errno(err, "cannot run %s", options->argv[0]);
  job->link = ends[0];
  SD_AUTO_FD keeper_end = ends[1];
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  job->keeper = fork();
  if (job->keeper == 0) sd_keeper_main(options, keeper_end);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (job->keeper < 0) return sd_fail_errno(err, "cannot run %s", options->argv[0]);
  job->keeper_reaped = false;
  return SD_OK;
}

sd_status sd_job_start(const sd_spawn_options *options, sd_job **out, sd_error *err) {
  *out = NULL;
  sd_interrupt_catch();
  SD_AUTO(sd_job) *job = sd_alloc(1, sizeof *job);
  *job = (sd_job){.link = -1, .keeper_reaped = true, .wait_status = SIGKILL};
  SD_TRY(fork_keeper(job, options, err));
  sd_keeper_start start;
  if (sd_read_exact(job->link, &start, sizeof start, SD_NO_DEADLINE, err) != SD_OK)
    return sd_wrap(err, "starting %s", options->argv[0]);
  if (start.pid < 0 && (start.err.status == SD_NOT_FOUND || start.err.status == SD_DENIED))
    return sd_fail(err, SD_INVALID, "%s\n  Check the command's name, PATH and permissions",
                   start.err.message);
  if (start.pid < 0) {
    *err = start.err;
    return sd_error_status(err);
  }
  job->pid = start.pid;
  *out = SD_MOVE(job);
  return SD_OK;
}

void sd_job_free(sd_job *job) {
  if (!job) return;
  sd_job_end(job);
  sd_close(&job->link);
  free(job);
}

pid_t sd_job_pid(const sd_job *job) { return job->pid; }
pid_t sd_job_keeper(const sd_job *job) { return job->keeper; }
int sd_job_fd(const sd_job *job) { return job->link; }
int sd_job_wait_status(const sd_job *job) { return job->wait_status; }

void sd_job_members(const sd_job *job, sd_pids *out) {
  if (!job->keeper_reaped) sd_proc_descendants(job->keeper, out);
}

void sd_job_forward_signals(sd_job *job) {
  job->forwards_signals = true;
  if (!job->exited) sd_interrupt_forward(job->pid);
}

static void note_exit(sd_job *job) {
  if (job->forwards_signals && !job->exited) sd_interrupt_forward(0);
  job->exited = true;
}

bool sd_job_exited(sd_job *job) {
  while (job->link >= 0) {
    sd_death death;
    ssize_t got = recv(job->link, &death, sizeof death, MSG_DONTWAIT);
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) break;
    if (got != sizeof death) {
      sd_close(&job->link);
      note_exit(job);
      break;
    }
    job->deaths[job->death_count++ % DEATHS_KEPT] = death;
    if (death.pid != job->pid || job->exited) continue;
    job->wait_status = death.wait_status;
    note_exit(job);
  }
  return job->exited;
}

bool sd_job_wait(sd_job *job, sd_deadline deadline) {
  while (!sd_job_exited(job)) {
    if (sd_deadline_passed(deadline) || (!job->forwards_signals && sd_interrupted())) return false;
    struct pollfd events[] = {
        {.fd = job->link, .events = POLLIN},
        {.fd = job->forwards_signals ? -1 : sd_interrupt_fd(), .events = POLLIN}};
    poll(events, SD_COUNT(events), sd_deadline_poll_ms(deadline));
  }
  return true;
}

const sd_death *sd_job_death(const sd_job *job, size_t index) {
  size_t oldest = job->death_count > DEATHS_KEPT ? job->death_count - DEATHS_KEPT : 0;
  return oldest + index < job->death_count ? &job->deaths[(oldest + index) % DEATHS_KEPT] : NULL;
}

bool sd_job_end(sd_job *job) {
  if (job->keeper_reaped) return true;
  if (job->link >= 0) shutdown(job->link, SHUT_WR);
  sd_deadline deadline = sd_deadline_in(10);
  sd_error err;
  while (job->link >= 0 && sd_wait_fd(job->link, POLLIN, deadline, &err) == SD_OK)
    sd_job_exited(job);
  note_exit(job);
  int ignored;
  job->keeper_reaped = sd_wait_child(job->keeper, deadline, &ignored, &err) != SD_TIMEOUT;
  return job->keeper_reaped;
}

void sd_job_leave_running(sd_job *job) {
  if (!job->keeper_reaped) sd_kill_child(job->keeper);
  job->keeper_reaped = true;
  sd_close(&job->link);
  note_exit(job);
}
