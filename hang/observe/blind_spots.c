// What could not be seen, and how to allow it.
#include <errno.h>
#include <fnmatch.h>

#include "base/file.h"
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

// Yama's scope 2 keeps even a parent from its child, and scope 3 keeps root from it too.
static const char *yama_obstacle(void) {
  SD_AUTO_BUFFER scope = {0};
  sd_error ignored; // a kernel without Yama
  if (sd_read_file("/proc/sys/kernel/yama/ptrace_scope", 16, &scope, &ignored) != SD_OK)
    return NULL;
  switch (*sd_buffer_text(&scope)) {
  case '2':
    return "kernel.yama.ptrace_scope is 2\n"
           "  Run as root or with CAP_SYS_PTRACE, or have the setting lowered to 1";
  case '3':
    return "kernel.yama.ptrace_scope is 3\n"
           "  Have the setting lowered to 1, which takes a reboot, or use another machine";
  default: return NULL;
  }
}

static const char *why_waits_are_hidden(sd_observer *observer) {
  if (!sd_read_task_file(observer, getpid(), "syscall") && errno == ENOENT)
    return "this kernel has no /proc/PID/syscall, as under gVisor\n"
           "  Run the job on Linux itself: in an ordinary container, or in a virtual machine";
  const char *yama = yama_obstacle();
  if (yama) return yama;
  return observer->job ? "it is another user's, or is not dumpable\n"
                         "  Run as root or with CAP_SYS_PTRACE"
                       : "it is another user's, is not dumpable, or Yama forbids it\n"
                         "  Run as root or with CAP_SYS_PTRACE; under Yama, use shakedown hang -- "
                         "COMMAND";
}

static void check_thread(sd_observer *observer, const sd_hang_process *process,
                         const sd_thread *thread) {
  if (observer->snapshot.unseen.count == LISTED_MAX) return;
  bool has_lasted = thread->still_s > 0 || thread->burning_s > 0 || observer->look == SD_LOOK_LAST;
  bool runs_hidden = thread->activity == SD_RUNNING && thread->sampler->call_hidden;
  if ((thread->activity == SD_HIDDEN || runs_hidden) && has_lasted)
    add_unseen(observer, "cannot see what pid %d (%s) is doing: %s", process->pid, process->name,
               why_waits_are_hidden(observer));
  if (thread->activity == SD_IN_DRIVER && thread->still_s >= DRIVER_SLEEP_S)
    add_unseen(observer,
               "thread %d of pid %d (%s) is in uninterruptible sleep, in a driver or file system\n"
               "  As root, read /proc/%d/stack and the kernel's log",
               thread->tid, process->pid, process->name, thread->tid);
  if (thread->activity == SD_RUNNING && thread->burning_s > 0 && observer->ptrace_error &&
      !runs_hidden)
    add_unseen(observer,
               "cannot tell whether pid %d (%s) spins or works, or read its stack: ptrace: %s\n"
               "  Detach any debugger; in a container, add --cap-add SYS_PTRACE",
               process->pid, process->name, strerror(observer->ptrace_error));
  if (thread->still_s == 0) return;
  SD_EACH(awaited, &thread->wait.fds) {
    const sd_descriptor *descriptor = sd_find_descriptor(process, awaited->fd);
    if (descriptor && descriptor->kind == SD_FD_SOCKET) check_socket(observer, process, descriptor);
  }
  if (thread->sampler->timeout_assumed)
    add_unseen(
        observer,
        "cannot tell whether the socket of pid %d (%s) has a timeout, so it counts as having "
        "one: pidfd_getfd: %s\n  It needs Linux 5.6; in a container, add --cap-add SYS_PTRACE",
        process->pid, process->name, strerror(observer->borrow_error));
}

// Nobody needs the frames of sh or cat.
static bool is_system_tool(const char *path) {
  return fnmatch("/usr/bin/*", path, 0) == 0 || fnmatch("/bin/*", path, 0) == 0;
}

// Not if it is hidden from us, or has just ended.
static bool is_readable(const sd_hang_process *process) {
  uint8_t byte;
  return sd_peek(sd_live_tid(process), sd_find_vdso(process).start, &byte, sizeof byte);
}

// The layout matters only where there are threads, or were before a fork.
static void check_libc(sd_observer *observer, const sd_hang_process *process) {
  if (process->threads.count < 2 && !process->sampler->lost_guessed) return;
  const sd_libc_layout *layout = sd_libc_layout_of(process);
  if (layout->knows_lists || !is_readable(process)) return;
  sd_add_note(
      observer,
      "the C library of %s is unfamiliar, so %sthe threads lost in a fork are inferred from "
      "the parent's\n  Link dynamically to glibc, and leave its libpthread unstripped",
      process->name,
      layout->knows_descriptors ? "" : "some locks and joins have no known owner, and ");
}

static void check_names(sd_observer *observer, const sd_hang_process *process) {
  if (process->sampler->foreign_ids)
    sd_add_note(observer, "the owners of locks are unknown in another pid namespace\n"
                          "  Run shakedown inside the container");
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
    if (!sd_is_thorough(observer)) continue;
    check_libc(observer, process);
    check_names(observer, process);
  }
}
