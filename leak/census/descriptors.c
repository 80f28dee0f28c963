// Counts a process's descriptors from /proc, by type and by the stack that made them.
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "leak/census/internal.h"
#include "process/descriptors.h"

static const char *type_of(const char *target, mode_t mode) {
  static const struct {
    const char *pattern, *type;
  } rows[] = {{"socket:*", "sockets"},
              {"pipe:*", "pipes"},
              {"anon_inode:*eventfd*", "eventfds"},
              {"anon_inode:*eventpoll*", "epoll instances"},
              {"anon_inode:*timerfd*", "timerfds"},
              {"anon_inode:*signalfd*", "signalfds"},
              {"anon_inode:*inotify*", "inotify instances"},
              {"anon_inode:*pidfd*", "pidfds"},
              {"anon_inode:*", "kernel objects"},
              {"/memfd:*", "memfds"},
              {"* (deleted)", "deleted files"}};
  for (size_t i = 0; i < SD_COUNT(rows); i++)
    if (fnmatch(rows[i].pattern, target, 0) == 0) return rows[i].type;
  if (S_ISDIR(mode)) return "directories";
  return S_ISCHR(mode) || S_ISBLK(mode) ? "devices" : "files";
}

static bool is_channel(pid_t pid, int fd, const char *type) {
  if (strcmp(type, "sockets") != 0)
    return strcmp(type, "pipes") == 0 || strcmp(type, "eventfds") == 0 ||
           strcmp(type, "pidfds") == 0;
  char path[64], protocol[32];
  snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, fd);
  return getxattr(path, "system.sockprotoname", protocol, sizeof protocol) >= 4 &&
         memcmp(protocol, "UNIX", 4) == 0;
}

static void count_descriptor(sd_census *census, sd_member *process, int fd) {
  sd_descriptor_link link;
  if (!sd_read_descriptor_link(process->pid, fd, true, &link)) return;
  const sd_slot *slot = fd < SD_FDS_HINTED ? sd_census_slot(census, process) : NULL;
  sd_fd_hint hint = slot ? slot->fds[fd] : (sd_fd_hint){0};
  bool hinted = slot && hint.inode == (uint32_t)link.inode;
  sd_counter *counter = sd_counter_of(
      process, (sd_counter_key){.resource = SD_RESOURCE_FD,
                                .type = type_of(link.target, link.type),
                                .stack = hinted ? sd_site_stack(census->shared, hint.site) : 0});
  // The second stands for the rest: the first may be a listener, or inherited.
  if (++counter->amount.of[SD_ITEMS] == 2)
    counter->series->is_channel = is_channel(process->pid, fd, counter->key.type);
  if (*link.target == '/') sd_set_text(&counter->series->example, "%s", link.target);
}

void sd_count_descriptors(sd_census *census, sd_member *process) {
  SD_AUTO_PIDS fds = {0};
  if (!sd_list_descriptors(process->pid, &fds) && errno == EACCES && !process->lifetime->unseen)
    sd_set_text(&process->lifetime->unseen,
                "we may not read its descriptors\n  Run shakedown as the user of that process");
  uint32_t made = process->slot >= 0 ? census->shared->owners[process->slot].fds_made : 0;
  // Idle workers are many, and each may have inherited the pipes of all the others. A process that
  // is exiting has no descriptors, which is no news either.
  if (!fds.count || (fds.count == process->fd_count && made == process->fds_made)) {
    sd_counters_repeat(process, SD_RESOURCE_FD);
    return;
  }
  process->fd_count = fds.count;
  process->fds_made = made;
  SD_EACH(fd, &fds) count_descriptor(census, process, *fd);
}
