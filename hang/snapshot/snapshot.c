#include "hang/snapshot/snapshot.h"

#include <fnmatch.h>

#include "base/sorted.h"

static const struct {
  bool is_futex, has_owner;
} wait_traits[] = {
    [SD_WAIT_FILE_LOCK] = {false, true},
    [SD_WAIT_MUTEX] = {true, true},
    [SD_WAIT_RWLOCK] = {true, true},
    [SD_WAIT_STDIO] = {true, true},
    [SD_WAIT_RLOCK] = {true, true},
    [SD_WAIT_GIL] = {true, true},
    [SD_WAIT_JOIN] = {true, true},
    [SD_WAIT_CONDITION] = {true},
    [SD_WAIT_SEMAPHORE] = {true},
    [SD_WAIT_BARRIER] = {true},
    [SD_WAIT_OPENMP] = {true},
    [SD_WAIT_PYTHON_LOCK] = {true},
    [SD_WAIT_FUTEX] = {true},
};

bool sd_is_futex_wait(sd_wait_kind kind) { return wait_traits[kind].is_futex; }
bool sd_is_lock_wait(sd_wait_kind kind) { return wait_traits[kind].has_owner; }
bool sd_is_ownerless(sd_wait_kind kind) { return sd_is_futex_wait(kind) && !sd_is_lock_wait(kind); }

void sd_retry_clear(sd_retry *retry) {
  free(retry->path);
  *retry = (sd_retry){0};
}

void sd_thread_free(sd_thread *thread) {
  sd_retry_clear(&thread->retry);
  free(thread->wait.fds.items);
  sd_stack_free(&thread->stack);
}

void sd_descriptors_clear(sd_hang_process *process) {
  SD_EACH(descriptor, &process->descriptors) free(descriptor->path);
  process->descriptors.count = 0;
  process->locks.count = 0;
}

void sd_lost_threads_clear(sd_hang_process *process) {
  SD_EACH(lost, &process->lost) free(lost->routine_name);
  process->lost.count = 0;
}

void sd_launches_clear(sd_hang_process *process) {
  SD_EACH(launch, &process->launches) free(launch->name);
  process->launches.count = 0;
  process->unfinished = 0;
}

void sd_hang_process_free(sd_hang_process *process) {
  sd_launches_clear(process);
  free(process->launches.items);
  SD_EACH(thread, &process->threads) sd_thread_free(thread);
  sd_descriptors_clear(process);
  sd_lost_threads_clear(process);
  free(process->threads.items);
  free(process->descriptors.items);
  free(process->locks.items);
  free(process->memories.items);
  free(process->lost.items);
}

void sd_snapshot_free(sd_snapshot *snapshot) {
  SD_EACH(process, &snapshot->processes) sd_hang_process_free(process);
  free(snapshot->processes.items);
  free(snapshot->sockets.items);
  SD_EACH(death, &snapshot->deaths) free(death->held.items);
  free(snapshot->deaths.items);
  sd_strings_free(&snapshot->unseen);
  sd_strings_free(&snapshot->notes);
  *snapshot = (sd_snapshot){0};
}

void sd_snapshot_sort(sd_snapshot *snapshot) {
  SD_SORT(&snapshot->processes, pid);
  SD_SORT(&snapshot->sockets, inode);
  SD_EACH(process, &snapshot->processes) SD_SORT(&process->descriptors, fd);
  SD_EACH(death, &snapshot->deaths) SD_SORT(&death->held, object);
}

sd_hang_process *sd_find_process(const sd_snapshot *snapshot, pid_t pid) {
  return SD_FIND(&snapshot->processes, pid, pid);
}

sd_thread *sd_find_thread(const sd_hang_process *process, pid_t tid) {
  SD_EACH(thread, &process->threads) {
    if (thread->tid == tid) return thread;
  }
  return NULL;
}

sd_descriptor *sd_find_descriptor(const sd_hang_process *process, int fd) {
  return SD_FIND(&process->descriptors, fd, fd);
}

const sd_socket *sd_find_socket(const sd_snapshot *snapshot, uint64_t inode) {
  return SD_FIND(&snapshot->sockets, inode, inode);
}

const sd_socket *sd_socket_of(const sd_snapshot *snapshot, const sd_descriptor *descriptor) {
  if (!descriptor || descriptor->kind != SD_FD_SOCKET) return NULL;
  return sd_find_socket(snapshot, descriptor->object);
}

uint64_t sd_other_end(const sd_snapshot *snapshot, const sd_descriptor *descriptor) {
  if (descriptor->kind != SD_FD_SOCKET) return descriptor->object;
  const sd_socket *socket = sd_socket_of(snapshot, descriptor);
  if (!socket) return 0;
  return socket->peer ? socket->peer : socket->queued_at;
}

bool sd_is_ancestor(const sd_snapshot *snapshot, const sd_hang_process *ancestor,
                    const sd_hang_process *process) {
  // Bounded, since a saved snapshot's parents may form a ring.
  for (size_t step = 0; process && step < snapshot->processes.count; step++) {
    process = sd_find_process(snapshot, process->parent);
    if (process == ancestor) return true;
  }
  return false;
}

const sd_frame *sd_find_frame(const sd_thread *thread, bool python, size_t depth,
                              const char *function, const char *file) {
  SD_EACH(frame, &thread->stack.frames) {
    if (frame->python != python) continue;
    if (depth-- == 0) break;
    const char *place = python ? frame->file : frame->module;
    if (fnmatch(function, frame->function ? frame->function : "", 0) == 0 &&
        fnmatch(file, place ? place : "", 0) == 0)
      return frame;
  }
  return NULL;
}
