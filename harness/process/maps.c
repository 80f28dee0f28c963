#include "process/maps.h"

#include <errno.h>
#include <sys/uio.h>

#include "process/descriptors.h"
#include "process/fields.h"

static bool parse_mapping_line(const char *at, sd_mapping *out) {
  uint64_t major = 0, minor = 0;
  if (!sd_take_number(&at, 16, &out->start) || !sd_take_number(&at, 16, &out->end) ||
      out->end < out->start || strnlen(at, 5) < 5)
    return false;
  out->readable = at[0] == 'r';
  out->writable = at[1] == 'w';
  out->executable = at[2] == 'x';
  out->shared = at[3] == 's';
  at += 5;
  if (!sd_take_number(&at, 16, &out->offset) || !sd_take_number(&at, 16, &major) ||
      !sd_take_number(&at, 16, &minor) || !sd_take_number(&at, 10, &out->inode))
    return false;
  // The first System V segment has inode 0.
  out->object = out->inode || out->shared ? sd_file_object(major, minor, out->inode) : 0;
  at += strspn(at, " ");
  const char *mark = strstr(at, " (deleted)");
  out->deleted = mark;
  size_t size = mark ? (size_t)(mark - at) : strlen(at);
  if (size >= sizeof out->path) size = sizeof out->path - 1;
  memcpy(out->path, at, size);
  out->path[size] = '\0';
  return true;
}

bool sd_parse_mapping(const char **text, sd_mapping *out) {
  for (char line[SD_LINE_SIZE]; sd_take_line(text, line);)
    if (parse_mapping_line(line, out)) return true;
  return false;
}

bool sd_peek(pid_t tid, uint64_t address, void *out, size_t size) {
  struct iovec here = {out, size}, there = {(void *)address, size};
  ssize_t got = process_vm_readv(tid, &here, 1, &there, 1, 0);
  if (got >= 0 || errno == EFAULT || errno == ESRCH) return got == (ssize_t)size;
  // A seccomp filter may refuse that call and still allow the file.
  SD_AUTO_FD fd = sd_proc_open(tid, "mem");
  return fd >= 0 && pread(fd, out, size, (off_t)address) == (ssize_t)size;
}
