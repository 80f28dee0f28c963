// A process's open descriptors, and the file locks that it holds through them.
#include <errno.h>

#include "base/sorted.h"
#include "hang/observe/sampler.h"

static void read_locks(sd_observer *observer, sd_hang_process *process, int fd) {
  if (!sd_read_descriptor_info(sd_live_tid(process), fd, &observer->text)) return;
  sd_file_lock lock;
  for (const char *text = sd_buffer_text(&observer->text); sd_parse_held_lock(&text, &lock);) {
    lock.fd = fd;
    lock.taker_gone = lock.taker && !sd_is_alive(lock.taker);
    *SD_PUSH(&process->locks) = lock;
  }
}

// One that was exiting meanwhile showed only some of its descriptors.
static bool has_dropped_all(const sd_hang_process *process, pid_t tid) {
  sd_descriptor_link first;
  if (!process->descriptors.count ||
      sd_read_descriptor_link(tid, process->descriptors.items[0].fd, false, &first))
    return false;
  SD_AUTO_PIDS left = {0};
  sd_list_descriptors(tid, &left);
  return !left.count;
}

void sd_read_descriptors(sd_observer *observer, sd_hang_process *process, bool with_locks) {
  pid_t tid = sd_live_tid(process);
  SD_AUTO_PIDS fds = {0};
  bool with_passed = sd_is_thorough(observer) || process->receiving;
  process->receiving = false;
  sd_descriptors_clear(process);
  process->hidden = !sd_list_descriptors(tid, &fds) && errno != ENOENT;
  SD_EACH(fd, &fds) {
    sd_descriptor descriptor;
    if (!sd_describe_descriptor(tid, *fd, true, &descriptor)) {
      process->hidden |= errno == EACCES || errno == EPERM;
      continue;
    }
    *SD_PUSH(&process->descriptors) = descriptor;
    if (with_locks && descriptor.kind == SD_FD_FILE) read_locks(observer, process, *fd);
    if (with_passed && descriptor.kind == SD_FD_SOCKET &&
        sd_read_descriptor_info(tid, *fd, &observer->text))
      process->receiving |= sd_parse_number(sd_buffer_text(&observer->text), "scm_fds:", 10) > 0;
  }
  if (has_dropped_all(process, tid)) sd_descriptors_clear(process);
  SD_SORT(&process->descriptors, fd);
}
