// The host whose workers are children of this process.
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

#include "runtime/defect.h"
#include "runtime/workers/child.h"
#include "runtime/workers/host.h"
#include "runtime/workers/worker_process.h"

typedef struct worker_process {
  mrt_child child;
  int lifeline; // never written to; when it closes, the kernel kills the worker's group
  bool end_reported;
} worker_process;

typedef struct fork_host {
  mrt_host host;
  worker_process workers[MRT_WORKERS_MAX];
  size_t slot_count;
  size_t first_look; // goes round, so that a talkative worker cannot starve the others
  sd_exit_text how;
  uint8_t received[1 << 16];
} fork_host;

static int64_t fork_now(mrt_host *host) { return sd_now_ns(); }

// Unlike PR_SET_PDEATHSIG, this reaches a compiler that the worker started, and does not fire when
// the thread that forked merely exits.
static bool hang_on_lifeline(int lifeline) {
  return fcntl(lifeline, F_SETOWN, -getpid()) == 0 && fcntl(lifeline, F_SETSIG, SIGKILL) == 0 &&
         fcntl(lifeline, F_SETFL, O_ASYNC) == 0 &&
         poll(&(struct pollfd){.fd = lifeline}, 1, 0) <= 0;
}

static sd_status fork_spawn(mrt_host *host, size_t slot, const char *name, sd_error *err) {
  fork_host *self = (fork_host *)host;
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return sd_fail_errno(err, "cannot make a pipe for %s", name);
  SD_AUTO_FD lifeline_end = ends[0];
  SD_AUTO_FD lifeline = ends[1];
  mrt_child child;
  SD_TRY(mrt_child_fork(name, &child, err));
  if (child.pid == 0) {
    if (!MRT_DEFECT(INHERITED_PIPE_HIDES_DEATH))
      mrt_child_close_inherited(child.channel, lifeline_end);
    _exit(hang_on_lifeline(lifeline_end) ? mrt_worker_main(child.channel) : 1);
  }
  self->workers[slot] = (worker_process){.child = child, .lifeline = sd_move_fd(&lifeline)};
  if (slot >= self->slot_count) self->slot_count = slot + 1;
  return SD_OK;
}

static void fork_send(mrt_host *host, size_t slot, sd_bytes bytes) {
  mrt_child_send(&((fork_host *)host)->workers[slot].child, bytes);
}

static void fork_signal(mrt_host *host, size_t slot, mrt_signal_reach reach, int signal) {
  pid_t pid = ((fork_host *)host)->workers[slot].child.pid;
  if (pid <= 0) return;
  // A job may have moved the worker to another group, and SIGKILL must not miss it.
  if (reach == MRT_REACH_WORKER || signal == SIGKILL) kill(pid, signal);
  if (reach == MRT_REACH_GROUP) kill(-pid, signal);
}

static void fork_release(mrt_host *host, size_t slot) {
  worker_process *worker = &((fork_host *)host)->workers[slot];
  if (worker->child.pid <= 0) return;
  mrt_child_reap(&worker->child, sd_deadline_in(0));
  sd_close(&worker->lifeline);
}

static bool is_watched(const worker_process *worker) {
  return worker->child.pid > 0 && !worker->end_reported;
}

static size_t receive(fork_host *self, mrt_child *child) {
  if (child->channel < 0) return 0;
  ssize_t count =
      TEMP_FAILURE_RETRY(recv(child->channel, self->received, sizeof self->received, MSG_DONTWAIT));
  if (count > 0) return (size_t)count;
  if (count < 0 && errno == EAGAIN) return 0;
  // It is exiting, and then keeps its own exit status, or else it can never answer again.
  kill(child->pid, SIGKILL);
  sd_close(&child->channel);
  return 0;
}

static mrt_host_event look_at(fork_host *self, size_t slot) {
  worker_process *worker = &self->workers[slot];
  // Asked first, so that nothing can be sent between the last read and the end.
  bool ended = mrt_child_has_ended(&worker->child, &self->how);
  size_t size = receive(self, &worker->child);
  if (size) return (mrt_host_event){MRT_HOST_BYTES, slot, {self->received, size}};
  mrt_child_flush(&worker->child);
  if (!ended) return (mrt_host_event){MRT_HOST_NOTHING};
  worker->end_reported = true;
  return (mrt_host_event){MRT_HOST_ENDED, slot, sd_bytes_of(self->how.text)};
}

// Two entries for each slot, and then the extra descriptor.
static void poll_workers(const fork_host *self, int extra_fd, sd_deadline deadline,
                         struct pollfd *entries) {
  for (size_t slot = 0; slot < self->slot_count; slot++) {
    bool watched = is_watched(&self->workers[slot]);
    const mrt_child *child = &self->workers[slot].child;
    *entries++ = (struct pollfd){watched ? child->channel : -1,
                                 child->unsent.size ? POLLIN | POLLOUT : POLLIN};
    *entries++ = (struct pollfd){watched ? child->exit_fd : -1, POLLIN};
    if (watched) deadline = mrt_child_next_look(child, deadline);
  }
  *entries = (struct pollfd){extra_fd, POLLIN};
  mrt_poll(entries - 2 * self->slot_count, 2 * self->slot_count + 1, deadline);
}

static mrt_host_event fork_wait(mrt_host *host, int extra_fd, sd_deadline deadline) {
  fork_host *self = (fork_host *)host;
  struct pollfd entries[2 * MRT_WORKERS_MAX + 1];
  do {
    poll_workers(self, extra_fd, deadline, entries);
    for (size_t i = 0; i < self->slot_count; i++) {
      size_t slot = self->first_look++ % self->slot_count;
      const struct pollfd *pair = &entries[2 * slot];
      if (!is_watched(&self->workers[slot])) continue;
      if (!pair[0].revents && !pair[1].revents && pair[1].fd >= 0) continue;
      mrt_host_event event = look_at(self, slot);
      if (event.kind != MRT_HOST_NOTHING) return event;
    }
  } while (!entries[2 * self->slot_count].revents && !sd_deadline_passed(deadline));
  return (mrt_host_event){MRT_HOST_NOTHING};
}

static void fork_destroy(mrt_host *host) {
  fork_host *self = (fork_host *)host;
  for (size_t slot = 0; slot < self->slot_count; slot++)
    fork_signal(host, slot, MRT_REACH_GROUP, SIGKILL);
  for (size_t slot = 0; slot < self->slot_count; slot++) fork_release(host, slot);
  free(self);
}

sd_status mrt_fork_host_new(mrt_host **out, sd_error *err) {
  static const mrt_host_ops ops = {.now_ns = fork_now,
                                   .spawn = fork_spawn,
                                   .send = fork_send,
                                   .signal = fork_signal,
                                   .release = fork_release,
                                   .wait = fork_wait,
                                   .destroy = fork_destroy};
  *out = NULL;
  fork_host *self = calloc(1, sizeof *self);
  if (!self) return sd_fail(err, SD_NO_MEMORY, "out of memory making a pool's host");
  self->host.ops = &ops;
  *out = &self->host;
  return SD_OK;
}
