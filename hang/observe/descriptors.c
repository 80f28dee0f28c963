// A process's open descriptors, and the file locks that it holds through them.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>

#include "hang/observe/trail.h"
#include "hang/snapshot/sorted.h"

bool sd_is_alive(pid_t tid) {
  sd_proc_stat stat;
  // /proc may hide other users' processes.
  if (!sd_proc_read_stat(tid, &stat)) return kill(tid, 0) == 0 || errno == EPERM;
  return stat.state != 'Z' && stat.state != 'X';
}

static const char *after_prefix(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static bool read_info(pid_t tid, int fd, sd_buffer *out) {
  char name[32];
  snprintf(name, sizeof name, "fdinfo/%d", fd);
  return sd_proc_read(tid, name, out);
}

static void describe_anonymous(pid_t tid, const char *type, sd_descriptor *out) {
  SD_AUTO_BUFFER info = {0};
  if (strcmp(type, "[eventpoll]") == 0 || !read_info(tid, out->fd, &info)) return;
  const char *text = sd_buffer_text(&info);
  if (sd_parse_field(text, "eventfd-id:")) {
    out->kind = SD_FD_EVENT;
    out->object = sd_event_object(sd_parse_number(text, "eventfd-id:", 10));
  } else if (strcmp(type, "[timerfd]") == 0) {
    out->kind = SD_FD_TIMER;
    out->armed = sd_parse_timer_armed(text);
  } else if (strcmp(type, "[signalfd]") == 0) {
    out->kind = SD_FD_SIGNAL;
    out->armed = sd_parse_number(text, "sigmask:", 16) & SD_SIGNAL_BIT(SIGALRM);
  } else if (strcmp(type, "[pidfd]") == 0) {
    out->kind = SD_FD_PROCESS;
    out->target = (pid_t)sd_parse_number(text, "Pid:", 10);
  }
}

static void describe_file(const char *link, const char *target, sd_descriptor *out) {
  struct statx info;
  // A plain stat would hang along with a network file system.
  if (statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &info) != 0) return;
  if (!S_ISFIFO(info.stx_mode) && !S_ISREG(info.stx_mode) && !S_ISDIR(info.stx_mode)) return;
  out->kind = S_ISFIFO(info.stx_mode) ? SD_FD_FIFO : SD_FD_FILE;
  out->object = sd_file_object(info.stx_dev_major, info.stx_dev_minor, info.stx_ino);
  out->path = sd_copy_text(target);
}

bool sd_describe_descriptor(pid_t tid, int fd, bool with_files, sd_descriptor *out) {
  char link[64], target[PATH_MAX];
  snprintf(link, sizeof link, "/proc/%d/fd/%d", tid, fd);
  *out = (sd_descriptor){.fd = fd, .readable = true, .writable = true};
  ssize_t size = readlink(link, target, sizeof target - 1);
  if (size < 0) return false;
  target[size] = '\0';
  const char *socket = after_prefix(target, "socket:["), *pipe = after_prefix(target, "pipe:[");
  const char *anonymous = after_prefix(target, "anon_inode:");
  if (socket || pipe) {
    out->kind = socket ? SD_FD_SOCKET : SD_FD_PIPE;
    out->object = socket ? strtoull(socket, NULL, 10) : sd_pipe_object(strtoull(pipe, NULL, 10));
  } else if (anonymous) {
    describe_anonymous(tid, anonymous, out);
  } else if (with_files) {
    describe_file(link, target, out);
  }
  // The link's own mode says how the descriptor was opened.
  struct stat mode;
  if ((out->kind == SD_FD_PIPE || out->kind == SD_FD_FIFO) && lstat(link, &mode) == 0) {
    out->readable = mode.st_mode & S_IRUSR;
    out->writable = mode.st_mode & S_IWUSR;
  }
  return true;
}

static void read_locks(sd_observer *observer, sd_process *process, int fd) {
  if (!read_info(sd_live_tid(process), fd, &observer->text)) return;
  sd_file_lock lock;
  for (const char *text = sd_buffer_text(&observer->text); sd_parse_held_lock(&text, &lock);) {
    lock.fd = fd;
    lock.taker_gone = lock.taker && !sd_is_alive(lock.taker);
    *SD_PUSH(&process->locks) = lock;
  }
}

void sd_read_descriptors(sd_observer *observer, sd_process *process, bool with_locks) {
  pid_t tid = sd_live_tid(process);
  char folder[64];
  snprintf(folder, sizeof folder, "/proc/%d/fd", tid);
  SD_AUTO_PIDS fds = {0};
  bool with_passed = sd_is_thorough(observer) || process->receiving;
  process->receiving = false;
  sd_descriptors_clear(process);
  process->hidden = !sd_proc_list_numbers(folder, &fds) && errno != ENOENT;
  SD_EACH(fd, &fds) {
    sd_descriptor descriptor;
    if (!sd_describe_descriptor(tid, *fd, true, &descriptor)) {
      process->hidden |= errno == EACCES || errno == EPERM;
      continue;
    }
    *SD_PUSH(&process->descriptors) = descriptor;
    if (with_locks && descriptor.kind == SD_FD_FILE) read_locks(observer, process, *fd);
    if (with_passed && descriptor.kind == SD_FD_SOCKET && read_info(tid, *fd, &observer->text))
      process->receiving |= sd_parse_number(sd_buffer_text(&observer->text), "scm_fds:", 10) > 0;
  }
  SD_SORT(&process->descriptors, fd);
}
