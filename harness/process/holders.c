#include "process/holders.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "process/descriptors.h"
#include "process/tree.h"

static bool holds(sd_holder holder, uint64_t inode) {
  char wanted[40];
  snprintf(wanted, sizeof wanted, "socket:[%" PRIu64 "]", inode);
  sd_descriptor_link link;
  return holder.pid && sd_read_descriptor_link(holder.pid, holder.fd, false, &link) &&
         strcmp(link.target, wanted) == 0;
}

// From the highest descriptor down, since the socket is usually a new one.
static sd_holder search_process(pid_t pid, uint64_t inode) {
  SD_AUTO_PIDS fds = {0};
  if (pid && inode) sd_list_descriptors(pid, &fds);
  for (size_t i = fds.count; i-- > 0;)
    if (holds((sd_holder){pid, fds.items[i]}, inode)) return (sd_holder){pid, fds.items[i]};
  return (sd_holder){0};
}

sd_holder sd_socket_holder(uint64_t inode, const sd_pids *candidates) {
  sd_holder found = {0};
  for (size_t i = 0; i < candidates->count && !found.pid; i++)
    found = search_process(candidates->items[i], inode);
  return found;
}

bool sd_socket_is_ours(uint64_t inode) { return search_process(getpid(), inode).pid != 0; }

static pid_t last_pid_given_out(void) {
  SD_AUTO_BUFFER text = {0};
  sd_error ignored;
  if (sd_read_file("/proc/loadavg", 256, &text, &ignored) != SD_OK) return 0;
  const char *last_field = strrchr(sd_buffer_text(&text), ' ');
  return last_field ? (pid_t)strtol(last_field, NULL, 10) : 0;
}

// Pids rise and then wrap around, and /proc lists them in rising order.
static void list_newest_first(sd_pids *out) {
  SD_AUTO_PIDS all = {0};
  sd_proc_all(&all);
  pid_t last = last_pid_given_out();
  size_t newest = all.count;
  while (newest > 0 && all.items[newest - 1] > last) newest--;
  for (size_t i = 1; i <= all.count; i++)
    *SD_PUSH(out) = all.items[(newest + all.count - i) % all.count];
}

static sd_holder search(uint64_t inode, const sd_pids *likely, const sd_holder_cache *cache) {
  SD_AUTO_PIDS candidates = {0};
  for (size_t i = 0; i < SD_COUNT(cache->recent); i++) {
    if (holds(cache->recent[i], inode)) return cache->recent[i];
    *SD_PUSH(&candidates) = cache->recent[i].pid;
  }
  SD_EACH(pid, likely) *SD_PUSH(&candidates) = *pid;
  sd_holder found = sd_socket_holder(inode, &candidates);
  if (found.pid) return found;
  candidates.count = 0;
  list_newest_first(&candidates);
  return sd_socket_holder(inode, &candidates);
}

sd_holder sd_search_socket_holder(uint64_t inode, const sd_pids *likely, sd_holder_cache *cache) {
  sd_holder found = inode ? search(inode, likely, cache) : (sd_holder){0};
  if (!found.pid) return found;
  size_t replaced = 0;
  while (replaced + 1 < SD_COUNT(cache->recent) && cache->recent[replaced].pid != found.pid)
    replaced++;
  memmove(cache->recent + 1, cache->recent, replaced * sizeof found);
  return cache->recent[0] = found;
}
