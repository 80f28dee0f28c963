// Which processes belong to the tree, and which slot each has. Once a member, always a member.
#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>

#include "leak/census/internal.h"
#include "process/name.h"

sd_member *sd_census_member(const sd_census *census, pid_t pid) {
  sd_member *process = NULL;
  HASH_FIND_INT(census->processes, &pid, process);
  return process;
}

static void end_lifetime(sd_member *process) {
  sd_counters_free(process);
  sd_lifetime *lifetime = process->lifetime;
  // Keeps memory bounded however many workers come and go.
  if (lifetime && lifetime->last_sample - lifetime->first_sample + 1 < SD_LIFE_SAMPLES_MIN)
    sd_lifetime_drop_settled(lifetime, SIZE_MAX);
  process->lifetime = NULL;
  process->is_novel = false;
  process->fd_count = 0;
  process->mapped_at_size = 0;
  process->has_opencl = process->has_cuda = false;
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

// Numbers that are no part of a name are left out, since workers are told their descriptors so.
static uint32_t hash_command(const sd_strings *command) {
  uint64_t hash = SD_HASH_START;
  SD_EACH(word, command) {
    bool in_name = false;
    for (const uint8_t *at = (const uint8_t *)*word; *at; at++) {
      if (isdigit(*at) && !in_name) continue;
      in_name = isalnum(*at) || *at == '_';
      hash = sd_hash(hash, (sd_bytes){at, 1});
    }
    hash = sd_hash(hash, sd_bytes_of("\n"));
  }
  return (uint32_t)(hash >> 32) | 1;
}

// A worker that multiprocessing spawns has no script on its command line.
static char *title_of(const sd_census *census, const sd_member *process,
                      const sd_strings *command) {
  bool is_spawned = false;
  SD_EACH(word, command) is_spawned |= strstr(*word, "from multiprocessing.") != NULL;
  const sd_member *parent = is_spawned ? sd_census_member(census, process->stat.parent) : NULL;
  if (parent && parent->lifetime && parent->lifetime->title)
    return sd_copy_text(parent->lifetime->title);
  return sd_name_process(command, process->stat.name);
}

static void identify(const sd_census *census, sd_member *process) {
  const sd_history *history = &census->history;
  sd_lifetime *lifetime = process->lifetime;
  SD_AUTO_STRINGS command = {0};
  sd_proc_command(process->pid, &command);
  if (!command.count) return;
  free(lifetime->title);
  lifetime->title = title_of(census, process, &command);
  lifetime->command_hash = hash_command(&command);
  process->is_novel = true;
  for (size_t i = history->lifetimes.count; i-- > 0 && process->is_novel;)
    process->is_novel = !sd_lifetimes_are_alike(lifetime, history->lifetimes.items[i]);
}

uint64_t sd_census_latest_newcomer(const sd_census *census) {
  size_t latest = 0;
  for (const sd_member *process = census->processes; process; process = process->hh.next)
    if (process->is_novel && process->lifetime->first_sample > latest)
      latest = process->lifetime->first_sample;
  return latest ? census->history.samples.items[latest].trials : 0;
}

static void follow_lifetime(sd_census *census, sd_member *process) {
  bool ended = process->stat.state == 'Z' && process->stat.thread_count <= 1;
  uint32_t claim = 0;
  if (census->shared && process->slot >= 0)
    claim = census->shared->owners[process->slot].claims * SD_SLOTS + (uint32_t)process->slot;
  if (ended || claim != process->claim) end_lifetime(process);
  process->claim = claim;
  if (ended) return;
  if (!process->lifetime) {
    process->lifetime = sd_history_add_lifetime(&census->history, process->pid, process->stat.name);
    process->lifetime->parent = process->stat.parent;
    return;
  }
  sd_lifetime *lifetime = process->lifetime;
  bool is_renamed = strcmp(lifetime->name, process->stat.name) != 0;
  snprintf(lifetime->name, sizeof lifetime->name, "%s", process->stat.name);
  lifetime->last_sample = census->history.samples.count - 1;
  if (!lifetime->title || is_renamed) identify(census, process);
}

void sd_census_find_members(sd_census *census) {
  list_processes(census);
  if (census->shared) find_slots(census);
  for (sd_member *process = census->processes; process; process = process->hh.next)
    if (process->pid != getpid() && descends_from_root(census, process))
      follow_lifetime(census, process);
}
