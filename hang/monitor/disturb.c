#include "hang/monitor/disturb.h"

#include <signal.h>
#include <sys/resource.h>

enum { NICEST = 10 }; // nicer threads starve on a busy machine

static size_t below(sd_placement *placement, size_t limit) {
  return sd_random_next(&placement->random) % limit;
}

// One CPU half of the time, since threads that share one are preempted in the most places.
static void choose_cpus(sd_placement *placement, pid_t tid) {
  size_t count = (size_t)CPU_COUNT(&placement->allowed);
  if (count == 0) return;
  size_t certain = below(placement, count), index = 0;
  bool only = below(placement, 2);
  cpu_set_t chosen;
  CPU_ZERO(&chosen);
  for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
    if (!CPU_ISSET(cpu, &placement->allowed)) continue;
    if (index++ == certain || (!only && below(placement, 4))) CPU_SET(cpu, &chosen);
  }
  sched_setaffinity(tid, sizeof chosen, &chosen);
}

// A batch thread that wakes does not preempt its waker.
static void choose_policy(sd_placement *placement, pid_t tid) {
  int policy = sched_getscheduler(tid);
  if (policy == SCHED_OTHER || policy == SCHED_BATCH)
    sched_setscheduler(tid, below(placement, 2) ? SCHED_BATCH : SCHED_OTHER,
                       &(struct sched_param){0});
}

sd_placement sd_placement_begin(uint64_t seed) {
  sd_placement placement = {.random = seed};
  sched_getaffinity(0, sizeof placement.allowed, &placement.allowed);
  choose_cpus(&placement, 0);
  choose_policy(&placement, 0);
  return placement;
}

void sd_placement_spare_caller(const sd_placement *placement) {
  sched_setaffinity(0, sizeof placement->allowed, &placement->allowed);
}

void sd_placement_change(sd_placement *placement, const sd_snapshot *snapshot) {
  if (snapshot->processes.count == 0) return;
  const sd_hang_process *process =
      &snapshot->processes.items[below(placement, snapshot->processes.count)];
  pid_t tid = process->threads.items[below(placement, process->threads.count)].tid;
  // The thread may have ended since the look, and its id gone to a stranger.
  if (tgkill(process->pid, tid, 0) != 0) return;
  switch (below(placement, 4)) {
  case 0: choose_policy(placement, tid); break;
  case 1: setpriority(PRIO_PROCESS, (id_t)tid, (int)below(placement, NICEST + 1)); break;
  default: choose_cpus(placement, tid);
  }
}
