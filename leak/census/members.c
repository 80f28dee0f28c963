// Which processes belong to the tree, and which slot each has. Once a member, always a member.
#include <fcntl.h>
#include <stdio.h>

#include "leak/census/internal.h"

sd_member *sd_census_member(const sd_census *census, pid_t pid) {
  sd_member *process = NULL;
  HASH_FIND_INT(census->processes, &pid, process);
  return process;
}

static void end_lifetime(sd_member *process) {
  sd_counters_free(process);
  process->lifetime = NULL;
  process->fd_count = 0;
  process->mapped_at_size = 0;
  process->has_opencl = false;
}

static void forget(sd_census *census, sd_member *process) {
  end_lifetime(process);
  HASH_DEL(census->processes, process); // NOLINT(clang-analyzer-core.NullDereference)
  free(process);
}

void sd_census_forget_processes(sd_census *census) {
  while (census->processes) forget(census, census->processes);
}

static void refresh(sd_census *census, pid_t pid) {
  sd_member *process = sd_census_member(census, pid);
  if (!process || process->member) {
    sd_proc_stat stat;
    if (!sd_proc_read_stat(pid, &stat)) return;
    if (process && process->stat.start_ticks != stat.start_ticks) forget(census, SD_MOVE(process));
    if (!process) {
      process = sd_alloc(1, sizeof *process);
      process->pid = pid;
      process->member = pid == census->root && census->history.samples.count == 1;
      HASH_ADD_INT(census->processes, pid, process);
    }
    process->stat = stat;
  }
  process->slot = -1;
  process->listed_at = census->history.samples.count;
}

static void list_processes(sd_census *census) {
  SD_AUTO_PIDS pids = {0};
  sd_proc_all(&pids);
  SD_EACH(pid, &pids) refresh(census, *pid);
  sd_member *process, *next;
  HASH_ITER(hh, census->processes, process, next) {
    if (process->listed_at != census->history.samples.count) forget(census, process);
  }
}

static bool is_locked(const sd_census *census, uint32_t slot) {
  struct flock byte = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = slot, .l_len = 1};
  return fcntl(census->memory_fd, F_OFD_GETLK, &byte) == 0 && byte.l_type != F_UNLCK;
}

static void find_slots(sd_census *census) {
  for (uint32_t slot = 0; slot < SD_SLOTS && slot < census->shared->slots_used; slot++) {
    sd_member *process = sd_census_member(census, census->shared->owners[slot].pid);
    if (!process || !is_locked(census, slot)) continue;
    // Having the shim makes it ours, even if it was orphaned before we first saw it.
    if (!process->member && !sd_proc_read_stat(process->pid, &process->stat)) continue;
    process->member = true;
    process->slot = (int)slot;
  }
}

static bool descends_from_root(sd_census *census, sd_member *process) {
  if (process->member || process->examined) return process->member;
  process->examined = true;
  sd_member *parent = sd_census_member(census, process->stat.parent);
  bool adopted = census->keeper && process->stat.parent == census->keeper;
  process->member = adopted || (parent && descends_from_root(census, parent));
  // Its parent ended while /proc was being read: look again next time.
  if (!process->member && !parent && process->stat.parent &&
      sd_proc_read_stat(process->pid, &process->stat))
    process->examined = false;
  return process->member;
}

static void follow_lifetime(sd_census *census, sd_member *process) {
  bool ended = process->stat.state == 'Z' && process->stat.thread_count <= 1;
  uint32_t claim = 0;
  if (census->shared && process->slot >= 0)
    claim = census->shared->owners[process->slot].claims * SD_SLOTS + (uint32_t)process->slot;
  if (ended || claim != process->claim) end_lifetime(process);
  process->claim = claim;
  if (ended) return;
  if (!process->lifetime)
    process->lifetime = sd_history_add_lifetime(&census->history, process->pid, "");
  snprintf(process->lifetime->name, sizeof process->lifetime->name, "%s", process->stat.name);
  process->lifetime->last_sample = census->history.samples.count - 1;
}

void sd_census_find_members(sd_census *census) {
  list_processes(census);
  if (census->shared) find_slots(census);
  for (sd_member *process = census->processes; process; process = process->hh.next)
    if (process->pid != getpid() && descends_from_root(census, process))
      follow_lifetime(census, process);
}
