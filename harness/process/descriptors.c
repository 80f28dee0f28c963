#include "process/descriptors.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "process/fields.h"

typedef struct link_path {
  char text[48];
} link_path;

static link_path path_of(pid_t tid, int fd) {
  link_path path;
  snprintf(path.text, sizeof path.text, "/proc/%d/fd/%d", tid, fd);
  return path;
}

uint64_t sd_file_object(uint64_t major, uint64_t minor, uint64_t inode) {
  uint64_t parts[] = {major, minor, inode};
  return sd_hash(SD_HASH_START, (sd_bytes){(const uint8_t *)parts, sizeof parts}) | UINT64_C(1)
                                                                                        << 63;
}

bool sd_list_descriptors(pid_t tid, sd_pids *out) {
  char folder[48];
  snprintf(folder, sizeof folder, "/proc/%d/fd", tid);
  return sd_proc_list_numbers(folder, out);
}

static void read_status(pid_t tid, int fd, sd_descriptor_link *out) {
  struct statx info;
  // A plain stat would hang along with a network file system.
  if (statx(AT_FDCWD, path_of(tid, fd).text, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &info) !=
      0)
    return;
  out->type = info.stx_mode & S_IFMT;
  out->inode = info.stx_ino;
  out->object = sd_file_object(info.stx_dev_major, info.stx_dev_minor, info.stx_ino);
}

bool sd_read_descriptor_link(pid_t tid, int fd, bool with_status, sd_descriptor_link *out) {
  ssize_t size = readlink(path_of(tid, fd).text, out->target, sizeof out->target - 1);
  if (size < 0) return false;
  out->target[size] = '\0';
  out->type = 0;
  out->inode = out->object = 0;
  if (with_status) read_status(tid, fd, out);
  return true;
}

bool sd_parse_timer_armed(const char *text) {
  const char *left = sd_parse_field(text, "it_value:");
  // A periodic timer shows no time left between its expiry and the next read.
  const char *period = sd_parse_field(text, "it_interval:");
  return !left || strncmp(left, " (0, 0)", 7) != 0 ||
         (period && strncmp(period, " (0, 0)", 7) != 0);
}

static const char *after_prefix(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

bool sd_read_descriptor_info(pid_t tid, int fd, sd_buffer *out) {
  char name[32];
  snprintf(name, sizeof name, "fdinfo/%d", fd);
  return sd_proc_read(tid, name, out);
}

static void describe_anonymous(pid_t tid, const char *type, sd_descriptor *out) {
  SD_AUTO_BUFFER info = {0};
  if (strcmp(type, "[eventpoll]") == 0 || !sd_read_descriptor_info(tid, out->fd, &info)) return;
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

static void describe_file(pid_t tid, sd_descriptor_link *link, sd_descriptor *out) {
  read_status(tid, out->fd, link);
  if (!S_ISFIFO(link->type) && !S_ISREG(link->type) && !S_ISDIR(link->type)) return;
  out->kind = S_ISFIFO(link->type) ? SD_FD_FIFO : SD_FD_FILE;
  out->object = link->object;
  out->path = sd_copy_text(link->target);
}

bool sd_describe_descriptor(pid_t tid, int fd, bool with_files, sd_descriptor *out) {
  *out = (sd_descriptor){.fd = fd, .readable = true, .writable = true};
  sd_descriptor_link link;
  if (!sd_read_descriptor_link(tid, fd, false, &link)) return false;
  const char *socket = after_prefix(link.target, "socket:["),
             *pipe = after_prefix(link.target, "pipe:[");
  const char *anonymous = after_prefix(link.target, "anon_inode:");
  if (socket || pipe) {
    out->kind = socket ? SD_FD_SOCKET : SD_FD_PIPE;
    out->object = socket ? strtoull(socket, NULL, 10) : sd_pipe_object(strtoull(pipe, NULL, 10));
  } else if (anonymous) {
    describe_anonymous(tid, anonymous, out);
  } else if (with_files) {
    describe_file(tid, &link, out);
  }
  // The link's own mode says how the descriptor was opened.
  struct stat mode;
  if ((out->kind == SD_FD_PIPE || out->kind == SD_FD_FIFO) &&
      lstat(path_of(tid, fd).text, &mode) == 0) {
    out->readable = mode.st_mode & S_IRUSR;
    out->writable = mode.st_mode & S_IWUSR;
  }
  return true;
}
