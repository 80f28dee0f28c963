// Counts each process against the nearest living process that caused it, so that the orphans of
// workers that come and go add up in one place.
#include "leak/census/internal.h"

enum { ANCESTORS_MAX = 16 };

static const sd_origin *origin_of(const sd_census *census, pid_t pid) {
  if (!census->shared || pid <= 0) return NULL;
  const sd_origin *origin = &census->shared->origins[pid % SD_ORIGINS];
  return origin->pid == pid ? origin : NULL;
}

uint32_t sd_stack_of_child(const sd_census *census, pid_t creator, pid_t child) {
  const sd_origin *origin = origin_of(census, child);
  return origin && origin->creator == creator ? sd_site_stack(census->shared, origin->site) : 0;
}

static sd_member *living_member(const sd_census *census, pid_t pid) {
  sd_member *process = sd_census_member(census, pid);
  return process && process->lifetime ? process : NULL;
}

static sd_member *trace_holder(sd_census *census, const sd_member *process, sd_counter_key *key) {
  const sd_origin *origin = origin_of(census, process->pid);
  if (origin) key->stack = sd_site_stack(census->shared, origin->site);
  for (int hops = 0; origin && hops < ANCESTORS_MAX; hops++) {
    sd_member *creator = living_member(census, origin->creator);
    if (hops > 0) key->via = sd_site_stack(census->shared, origin->site);
    if (creator) return creator;
    origin = origin_of(census, origin->creator);
  }
  sd_member *parent = living_member(census, process->stat.parent);
  return parent ? parent : &census->tree;
}

static void count_process(sd_census *census, const sd_member *process) {
  bool has_parent = living_member(census, process->stat.parent);
  sd_counter_key key = {.resource = SD_RESOURCE_PROCESS, .type = "child processes"};
  if (!has_parent) key.type = "orphaned processes";
  else if (!process->lifetime) key.type = "zombies";
  sd_member *holder = trace_holder(census, process, &key);
  sd_counter *counter = sd_counter_of(holder, key);
  counter->amount.of[SD_ITEMS]++;
  sd_set_text(&counter->series->example, "pid %d (%s)", process->pid, process->stat.name);
}

void sd_count_processes(sd_census *census) {
  sd_counter *all = sd_counter_of(&census->tree, (sd_counter_key){.resource = SD_RESOURCE_TREE});
  for (const sd_member *process = census->processes; process; process = process->hh.next) {
    if (!process->member) continue;
    all->amount.of[SD_ITEMS]++;
    if (process->pid != census->root) count_process(census, process);
  }
}
