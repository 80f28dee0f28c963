// The host whose workers are children of a manager process. This is the pool's side of it.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "runtime/defect.h"
#include "runtime/workers/child.h"
#include "runtime/workers/host.h"
#include "runtime/workers/manager.h"
#include "runtime/workers/message.h"

enum { RELAYED_PIECE_MAX = 1 << 20 };
static const double exit_patience_s = 10, catch_up_s = 0.25;

typedef struct managed_host {
  mrt_host host;
  mrt_child manager;
  int results;
  mrt_inbox inbox;
  char loss[96];
} managed_host;

static int64_t managed_now(mrt_host *host) { return sd_now_ns(); }

static sd_status start_manager(managed_host *self, sd_error *err) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return sd_fail_errno(err, "cannot make a pipe for a manager");
  SD_AUTO_FD read_end = ends[0];
  SD_AUTO_FD write_end = ends[1];
  if (fcntl(read_end, F_SETFL, O_NONBLOCK) != 0) return sd_fail_errno(err, "preparing a pipe");
  SD_TRY(mrt_child_fork("pool-manager", &self->manager, err));
  if (self->manager.pid == 0) {
    mrt_child_close_inherited(self->manager.channel, write_end);
    _exit(mrt_manager_main(self->manager.channel, write_end));
  }
  self->results = sd_move_fd(&read_end);
  if (MRT_DEFECT(INHERITED_PIPE_HIDES_DEATH)) sd_move_fd(&write_end);
  return SD_OK;
}

static void stop_manager(managed_host *self) {
  sd_close(&self->results);
  mrt_child_reap(&self->manager, sd_deadline_in(exit_patience_s));
  mrt_inbox_free(&self->inbox);
}

static void command(mrt_host *host, mrt_message_kind kind, size_t slot, int number, sd_bytes body) {
  mrt_child *manager = &((managed_host *)host)->manager;
  mrt_message_encode(&(mrt_message){kind, (uint32_t)slot, number, body}, &manager->unsent);
  mrt_child_flush(manager);
}

static sd_status managed_spawn(mrt_host *host, size_t slot, const char *name, sd_error *err) {
  managed_host *self = (managed_host *)host;
  if (self->manager.pid == 0) SD_TRY(start_manager(self, err));
  command(host, MRT_MESSAGE_SPAWN, slot, 0, sd_bytes_of(name));
  return SD_OK;
}

static void managed_send(mrt_host *host, size_t slot, sd_bytes bytes) {
  for (size_t at = 0; at < bytes.size; at += RELAYED_PIECE_MAX) {
    size_t size = bytes.size - at < RELAYED_PIECE_MAX ? bytes.size - at : RELAYED_PIECE_MAX;
    command(host, MRT_MESSAGE_BYTES, slot, 0, (sd_bytes){bytes.data + at, size});
  }
}

static void managed_signal(mrt_host *host, size_t slot, mrt_signal_reach reach, int signal) {
  command(host, reach == MRT_REACH_GROUP ? MRT_MESSAGE_SIGNAL_GROUP : MRT_MESSAGE_SIGNAL_WORKER,
          slot, signal, (sd_bytes){0});
}

static void managed_release(mrt_host *host, size_t slot) {
  command(host, MRT_MESSAGE_RELEASE, slot, 0, (sd_bytes){0});
}

// The workers die with their manager, through their lifelines.
static mrt_host_event lose_manager(managed_host *self) {
  sd_exit_text how = {"stopped answering"};
  sd_deadline patience = sd_deadline_in(exit_patience_s);
  kill(self->manager.pid, SIGKILL);
  while (!mrt_child_has_ended(&self->manager, &how) && !sd_deadline_passed(patience))
    sd_sleep_until(sd_deadline_in(0.001));
  snprintf(self->loss, sizeof self->loss, "the pool's manager %s", how.text);
  stop_manager(self);
  return (mrt_host_event){.kind = MRT_HOST_LOST, .bytes = sd_bytes_of(self->loss)};
}

static sd_status read_results(managed_host *self, sd_error *err) {
  uint8_t chunk[1 << 16];
  ssize_t count = TEMP_FAILURE_RETRY(read(self->results, chunk, sizeof chunk));
  if (count < 0 && errno == EAGAIN) return SD_NEED_MORE;
  if (count <= 0) return sd_fail(err, SD_CLOSED, "the manager has gone");
  return mrt_inbox_add(&self->inbox, (sd_bytes){chunk, (size_t)count}, err);
}

// SD_TIMEOUT if the caller should return without an event, and SD_CLOSED if the manager has died.
static sd_status wait_for_manager(managed_host *self, int extra_fd, sd_deadline deadline,
                                  sd_error *err) {
  mrt_child *manager = &self->manager;
  // A process that some other code forks can hold the pipe open, so its end proves too little.
  bool checks_life = manager->pid > 0 && !MRT_DEFECT(INHERITED_PIPE_HIDES_DEATH);
  struct pollfd entries[] = {{self->results, POLLIN},
                             {extra_fd, POLLIN},
                             {checks_life ? manager->exit_fd : -1, POLLIN},
                             {manager->unsent.size ? manager->channel : -1, POLLOUT}};
  mrt_poll(entries, SD_COUNT(entries),
           checks_life ? mrt_child_next_look(manager, deadline) : deadline);
  if (entries[3].revents) mrt_child_flush(manager);
  sd_status status = entries[0].revents ? read_results(self, err) : SD_NEED_MORE;
  if (status != SD_NEED_MORE) return status;
  sd_exit_text how;
  if (checks_life && mrt_child_has_ended(manager, &how)) return SD_CLOSED;
  return entries[1].revents || sd_deadline_passed(deadline) ? SD_TIMEOUT : SD_OK;
}

// A stopped manager relays no answer and no signal, so no deadline could end a job without this.
static bool continue_if_stopped(const mrt_child *manager) {
  siginfo_t info = {0};
  return manager->pid > 0 && waitid(P_PID, (id_t)manager->pid, &info, WSTOPPED | WNOHANG) == 0 &&
         info.si_pid != 0 && kill(manager->pid, SIGCONT) == 0;
}

static mrt_host_event managed_wait(mrt_host *host, int extra_fd, sd_deadline deadline) {
  managed_host *self = (managed_host *)host;
  sd_error err;
  mrt_message message;
  sd_status status;
  while ((status = mrt_inbox_next(&self->inbox, &message, &err)) == SD_NEED_MORE) {
    status = wait_for_manager(self, extra_fd, deadline, &err);
    if (status == SD_OK) continue;
    if (status != SD_TIMEOUT) break;
    if (!continue_if_stopped(&self->manager)) return (mrt_host_event){MRT_HOST_NOTHING};
    deadline = sd_deadline_in(catch_up_s); // it may hold answers that came in time
  }
  if (status != SD_OK) return lose_manager(self);
  return (mrt_host_event){message.kind == MRT_MESSAGE_BYTES ? MRT_HOST_BYTES : MRT_HOST_ENDED,
                          message.slot, message.body};
}

static void managed_destroy(mrt_host *host) {
  managed_host *self = (managed_host *)host;
  // Closing alone would go unnoticed if a process forked by other code had a copy.
  if (self->manager.pid > 0) shutdown(self->manager.channel, SHUT_WR);
  continue_if_stopped(&self->manager);
  stop_manager(self);
  free(self);
}

sd_status mrt_managed_host_new(mrt_host **out, sd_error *err) {
  static const mrt_host_ops ops = {.now_ns = managed_now,
                                   .spawn = managed_spawn,
                                   .send = managed_send,
                                   .signal = managed_signal,
                                   .release = managed_release,
                                   .wait = managed_wait,
                                   .destroy = managed_destroy};
  *out = NULL;
  SD_AUTO_FREE managed_host *self = malloc(sizeof *self);
  if (!self) return sd_fail(err, SD_NO_MEMORY, "out of memory making a pool's host");
  *self = (managed_host){.host = {&ops}, .manager = MRT_NO_CHILD, .results = -1};
  SD_TRY(start_manager(self, err));
  *out = &SD_MOVE(self)->host;
  return SD_OK;
}
