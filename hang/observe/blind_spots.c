// What could not be seen, and how to allow it.
#include <fnmatch.h>

#include "hang/observe/sampler.h"

enum { LISTED_MAX = 8 };
static const double DRIVER_SLEEP_S = 1;

static void add_once(sd_strings *list, const char *format, va_list arguments) SD_PRINTF(2, 0);
static void add_once(sd_strings *list, const char *format, va_list arguments) {
  SD_AUTO_FREE char *text = sd_vformat(format, arguments);
  if (list->count < LISTED_MAX) sd_strings_add_once(list, text);
}

void sd_add_note(sd_observer *observer, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  add_once(&observer->snapshot.notes, format, arguments);
  va_end(arguments);
}

static void add_unseen(sd_observer *observer, const char *format, ...) SD_PRINTF(2, 3);
static void add_unseen(sd_observer *observer, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  add_once(&observer->snapshot.unseen, format, arguments);
  va_end(arguments);
}

void sd_note_invisible(sd_observer *observer, const sd_hang_process *process) {
  SD_AUTO_FREE char *text =
      sd_format("pid %d (%s) was not watched for hangs, since /proc hides it\n"
                "  Mount /proc without hidepid, or run as root",
                process->pid, process->name);
  if (observer->invisible.count < LISTED_MAX) sd_strings_add_once(&observer->invisible, text);
}

static void check_socket(sd_observer *observer, const sd_hang_process *process,
                         const sd_descriptor *descriptor) {
  const sd_socket *socket = sd_socket_of(&observer->snapshot, descriptor);
  if (!socket && observer->sock_diag_error)
    add_unseen(observer,
               "cannot see who is at the other end of sockets: sock_diag: %s\n"
               "  Allow netlink sockets, and load the unix_diag and tcp_diag kernel modules",
               strerror(observer->sock_diag_error));
  else if (socket && socket->tcp && !socket->listening && !socket->peer && !socket->queued_at)
    add_unseen(observer,
               "pid %d (%s) waits for %s, which is on another host or in another container\n"
               "  Run shakedown hang --pid on the process there",
               process->pid, process->name, socket->remote);
}

static void check_thread(sd_observer *observer, const sd_hang_process *process,
                         const sd_thread *thread) {
  if (thread->activity == SD_HIDDEN && thread->still_s > 0)
    add_unseen(observer,
               "cannot see what pid %d (%s) waits for: it is another user's, is not dumpable, or "
               "Yama forbids it\n"
               "  Run as root or with CAP_SYS_PTRACE; under Yama, use shakedown hang -- COMMAND",
               process->pid, process->name);
  if (thread->activity == SD_IN_DRIVER && thread->still_s >= DRIVER_SLEEP_S)
    add_unseen(observer,
               "thread %d of pid %d (%s) is in uninterruptible sleep, in a driver or file system\n"
               "  As root, read /proc/%d/stack and the kernel's log",
               thread->tid, process->pid, process->name, thread->tid);
  if (thread->activity == SD_RUNNING && thread->burning_s > 0 && observer->ptrace_error)
    add_unseen(observer,
               "cannot tell whether pid %d (%s) spins or works, or read its stack: ptrace: %s\n"
               "  Detach any debugger; in a container, add --cap-add SYS_PTRACE",
               process->pid, process->name, strerror(observer->ptrace_error));
  if (thread->still_s == 0) return;
  SD_EACH(awaited, &thread->wait.fds) {
    const sd_descriptor *descriptor = sd_find_descriptor(process, awaited->fd);
    if (!descriptor || descriptor->kind != SD_FD_SOCKET) continue;
    check_socket(observer, process, descriptor);
    if (observer->borrow_error && thread->wait.timed)
      add_unseen(observer,
                 "cannot tell whether sockets have a timeout, so all count as having one: "
                 "pidfd_getfd: %s\n  It needs Linux 5.6; in a container, add --cap-add SYS_PTRACE",
                 strerror(observer->borrow_error));
  }
}

// Nobody needs the frames of sh or cat.
static bool is_system_tool(const char *path) {
  return fnmatch("/usr/bin/*", path, 0) == 0 || fnmatch("/bin/*", path, 0) == 0;
}

static void check_names(sd_observer *observer, const sd_hang_process *process) {
  if (process->sampler->foreign_ids)
    sd_add_note(observer, "the owners of locks are unknown in another pid namespace\n"
                          "  Run shakedown inside the container");
  if (process->sampler->lost_guessed)
    sd_add_note(observer, "the C library's layout is unfamiliar, so the threads lost in a fork are "
                          "inferred from the parent's\n  Link dynamically to glibc, and leave its "
                          "libpthread unstripped");
  SD_EACH(thread, &process->threads) {
    const sd_frame *own = sd_stack_own_frame(&thread->stack);
    if (!own || (own->function && sd_frame_is_own_code(own)) || process->sampler->python) continue;
    SD_EACH(frame, &thread->stack.frames) {
      if (frame->module && sd_frame_is_own_code(frame) && !is_system_tool(frame->module))
        sd_add_note(observer,
                    "%s is stripped, so its frames are offsets\n"
                    "  Build it with -g, or install its debug symbols",
                    frame->module);
    }
  }
}

void sd_list_blind_spots(sd_observer *observer) {
  sd_strings_free(&observer->snapshot.unseen);
  SD_EACH(process, &observer->snapshot.processes) {
    SD_EACH(thread, &process->threads) check_thread(observer, process, thread);
    if (sd_is_thorough(observer)) check_names(observer, process);
  }
}
