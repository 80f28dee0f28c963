#include "hang/explain/words.h"

#include "base/spawn.h"
#include "hang/judge/frames.h"

void sd_say_process(sd_buffer *out, const sd_hang_process *process) {
  sd_buffer_printf(out, "pid %d (%s%s)", process->pid, process->name,
                   process->outside ? ", outside the tree" : "");
}

void sd_say_thread(sd_buffer *out, const sd_hang_node *node) {
  if (node->thread->tid != node->process->pid)
    sd_buffer_printf(out, "thread %d of ", node->thread->tid);
  sd_say_process(out, node->process);
}

static void say_socket(sd_buffer *out, const sd_socket *socket) {
  if (!socket) sd_buffer_printf(out, "a socket");
  else if (socket->listening) sd_buffer_printf(out, "the listener %s", socket->local);
  else if (socket->tcp)
    sd_buffer_printf(out, "the connection %s to %s", socket->local, socket->remote);
  else sd_buffer_printf(out, "a Unix socket%s%s", socket->local[0] ? " at " : "", socket->local);
}

void sd_say_descriptor(sd_buffer *out, const sd_snapshot *snapshot,
                       const sd_descriptor *descriptor) {
  static const char *const nouns[] = {
      [SD_FD_OTHER] = "a device",    [SD_FD_FILE] = "a file",      [SD_FD_PIPE] = "a pipe",
      [SD_FD_FIFO] = "a FIFO",       [SD_FD_EVENT] = "an eventfd", [SD_FD_TIMER] = "a timerfd",
      [SD_FD_SIGNAL] = "a signalfd", [SD_FD_PROCESS] = "a pidfd"};
  if (descriptor->kind == SD_FD_SOCKET) say_socket(out, sd_socket_of(snapshot, descriptor));
  else sd_buffer_printf(out, "%s", descriptor->path ? descriptor->path : nouns[descriptor->kind]);
  sd_buffer_printf(out, " (fd %d)", descriptor->fd);
}

static const char *wait_noun(sd_wait_kind kind) {
  static const char *const nouns[] = {[SD_WAIT_UNKNOWN] = "the kernel",
                                      [SD_WAIT_SLEEP] = "a sleep to end",
                                      [SD_WAIT_SIGNAL] = "a signal",
                                      [SD_WAIT_CHILD] = "a child to exit",
                                      [SD_WAIT_DESCRIPTORS] = "a descriptor",
                                      [SD_WAIT_FILE_LOCK] = "a file lock",
                                      [SD_WAIT_FIFO_OPEN] = "a FIFO's other end to be opened",
                                      [SD_WAIT_IPC_OBJECT] =
                                          "a message queue or System V semaphore",
                                      [SD_WAIT_MUTEX] = "a mutex",
                                      [SD_WAIT_RWLOCK] = "an rwlock",
                                      [SD_WAIT_STDIO] = "a stdio stream's lock",
                                      [SD_WAIT_RLOCK] = "a Python RLock",
                                      [SD_WAIT_GIL] = "Python's global lock",
                                      [SD_WAIT_JOIN] = "a thread to end",
                                      [SD_WAIT_CONDITION] = "a condition",
                                      [SD_WAIT_SEMAPHORE] = "a semaphore",
                                      [SD_WAIT_BARRIER] = "a barrier",
                                      [SD_WAIT_OPENMP] = "its OpenMP team",
                                      [SD_WAIT_PYTHON_LOCK] = "a Python lock",
                                      [SD_WAIT_FUTEX] = "a futex"};
  return nouns[kind];
}

static void say_descriptor_wait(sd_buffer *out, const sd_snapshot *snapshot, sd_hang_link link) {
  const sd_wait *wait = &link.node->thread->wait;
  const sd_descriptor *descriptor = link.edge ? link.edge->awaited : NULL;
  bool writes = descriptor && link.edge->writes,
       for_exit = link.edge && link.edge->kind == SD_EDGE_CHILD;
  SD_EACH(awaited, &wait->fds) {
    if (descriptor) break;
    descriptor = sd_find_descriptor(link.node->process, awaited->fd);
    writes = awaited->writes;
  }
  const sd_socket *socket = sd_socket_of(snapshot, descriptor);
  if (for_exit || !descriptor) {
    sd_buffer_printf(out, "waits for %s", wait_noun(for_exit ? SD_WAIT_CHILD : wait->kind));
  } else {
    const char *verb = writes ? "has no room to write to" : "waits to read";
    sd_buffer_printf(out, "%s ", socket && socket->listening ? "waits for a client on" : verb);
    sd_say_descriptor(out, snapshot, descriptor);
  }
  if (wait->fds.count > 1 && !for_exit)
    sd_buffer_printf(out, ", one of %zu in %s", wait->fds.count, wait->call);
}

static void say_blocked(sd_buffer *out, const sd_snapshot *snapshot, sd_hang_link link) {
  const sd_wait *wait = &link.node->thread->wait;
  const sd_descriptor *file = sd_find_descriptor(link.node->process, wait->lock.fd);
  if (wait->kind == SD_WAIT_DESCRIPTORS) say_descriptor_wait(out, snapshot, link);
  else if (wait->kind == SD_WAIT_SLEEP)
    sd_buffer_printf(out, "%s",
                     sd_sleeps_in_loop(link.node->thread) ? "sleeps in a loop" : "sleeps");
  else if (link.edge && link.edge->kind == SD_EDGE_CHILD)
    sd_buffer_printf(out, "waits for a child to exit");
  else if (wait->kind == SD_WAIT_UNKNOWN) sd_buffer_printf(out, "is blocked in %s", wait->call);
  else sd_buffer_printf(out, "waits for %s", wait_noun(wait->kind));
  if (wait->kind == SD_WAIT_FILE_LOCK && file && file->path)
    sd_buffer_printf(out, " on %s", file->path);
  if (wait->memory) sd_buffer_printf(out, " in shared memory");
  if (wait->timed && wait->kind != SD_WAIT_SLEEP) sd_buffer_printf(out, ", with a timeout");
}

static void say_retry(sd_buffer *out, const sd_retry *retry) {
  static const char *const phrases[][2] = {
      [SD_RETRY_LOCK] = {"keeps trying to lock ", ""},
      [SD_RETRY_CREATE] = {"keeps trying to create ", ", which exists"},
      [SD_RETRY_PRESENT] = {"keeps checking ", ", which exists"},
      [SD_RETRY_ABSENT] = {"keeps looking for ", ", which does not exist"},
      [SD_RETRY_CHILD] = {"polls for a child to exit", ""}};
  sd_buffer_printf(out, "%s%s%s", phrases[retry->kind][0], retry->path ? retry->path : "",
                   phrases[retry->kind][1]);
}

void sd_say_wait(sd_buffer *out, const sd_snapshot *snapshot, sd_hang_link link) {
  static const char *const activities[] = {[SD_RUNNING] = "is running",
                                           [SD_SPINNING] = "spins",
                                           [SD_STOPPED] = "is stopped",
                                           [SD_TRACED] = "is stopped by a debugger",
                                           [SD_FROZEN] = "is frozen",
                                           [SD_IN_DRIVER] = "is in uninterruptible sleep",
                                           [SD_HIDDEN] = "waits for something that we may not see"};
  const sd_thread *thread = link.node->thread;
  if (sd_awaits_device(thread) && !(link.edge && link.edge->kind == SD_EDGE_OWNER))
    sd_say_device_wait(out, thread);
  else if (thread->device_role == SD_ROLE_DRIVER_IDLE)
    sd_buffer_printf(out, "is an idle thread of CUDA's driver");
  else if (thread->retry.kind) say_retry(out, &thread->retry);
  else if (thread->activity == SD_BLOCKED) say_blocked(out, snapshot, link);
  else
    sd_buffer_printf(out, "%s%s", activities[thread->activity],
                     thread->yields ? " on sched_yield" : "");
}

void sd_say_waker(sd_buffer *out, const sd_snapshot *snapshot, sd_hang_link link) {
  const sd_hang_edge *edge = link.edge;
  if (!edge) return;
  const sd_socket *socket = sd_socket_of(snapshot, edge->awaited);
  bool joins = link.node->thread->wait.kind == SD_WAIT_JOIN;
  const char *join = NULL;
  switch (edge->kind) {
  case SD_EDGE_OWNER: join = joins ? ": " : ", held by "; break;
  case SD_EDGE_FILE_LOCK: join = ", held by "; break;
  case SD_EDGE_CHILD: join = ": "; break;
  case SD_EDGE_ANY_OWNER: join = joins ? ", one of " : ", held by an unnamed thread of "; break;
  case SD_EDGE_CHANNEL:
    join = socket && socket->queued_at ? ", not yet accepted by " : ", whose other end is in ";
    break;
  default: return;
  }
  sd_buffer_printf(out, "%s", join);
  if (edge->to == link.node) sd_buffer_printf(out, "itself");
  else if (edge->to->thread) sd_say_thread(out, edge->to);
  else sd_say_process(out, edge->to->process);
}

void sd_say_call(sd_buffer *out, const sd_thread *thread) {
  const sd_frame *called = sd_called_frame(thread);
  SD_AUTO_FREE char *place = sd_frame_describe(sd_stack_own_frame(&thread->stack));
  if (called) sd_buffer_printf(out, "%.80s, called from ", called->function);
  sd_buffer_printf(out, "%s", place);
}

void sd_say_link(sd_buffer *out, const sd_snapshot *snapshot, sd_hang_link link) {
  sd_say_thread(out, link.node);
  const sd_frame *frame = sd_stack_own_frame(&link.node->thread->stack);
  SD_AUTO_FREE char *place = sd_frame_describe(frame);
  sd_buffer_printf(out, "%s%s ", frame ? " in " : "", frame ? place : "");
  sd_say_wait(out, snapshot, link);
  sd_say_waker(out, snapshot, link);
}

void sd_say_death(sd_buffer *out, const sd_ended *death) {
  if (death->pid) sd_buffer_printf(out, "pid %d (%s) ", death->pid, death->name);
  else sd_buffer_printf(out, "a child of pid %d, too short-lived to be seen, ", death->parent);
  sd_exit_text how = sd_describe_exit(death->wait_status);
  sd_buffer_printf(out, "%s ", death->status_known ? how.text : "ended");
  if (death->undated) sd_buffer_printf(out, "some time ago");
  else sd_buffer_printf(out, "%.1f s ago", death->ago_s);
}
