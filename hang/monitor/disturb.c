#include "hang/monitor/disturb.h"

#include <signal.h>
#include <sys/resource.h>

enum { NICEST = 10 }; // nicer threads starve on a busy machine

static size_t below(sd_disturbance *disturbance, size_t limit) {
  return sd_random_next(&disturbance->random) % limit;
}

// One CPU half of the time, since threads that share one are preempted in the most places.
static void choose_cpus(sd_disturbance *disturbance, pid_t tid) {
  size_t count = (size_t)CPU_COUNT(&disturbance->allowed);
  if (count == 0) return;
  size_t certain = below(disturbance, count), index = 0;
  bool only = below(disturbance, 2);
  cpu_set_t chosen;
  CPU_ZERO(&chosen);
  for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
    if (!CPU_ISSET(cpu, &disturbance->allowed)) continue;
    if (index++ == certain || (!only && below(disturbance, 4))) CPU_SET(cpu, &chosen);
  }
  sched_setaffinity(tid, sizeof chosen, &chosen);
}

// A batch thread that wakes does not preempt its waker.
static void choose_policy(sd_disturbance *disturbance, pid_t tid) {
  int policy = sched_getscheduler(tid);
  if (policy == SCHED_OTHER || policy == SCHED_BATCH)
    sched_setscheduler(tid, below(disturbance, 2) ? SCHED_BATCH : SCHED_OTHER,
                       &(struct sched_param){0});
}

sd_disturbance sd_disturbance_begin(uint64_t seed) {
  sd_disturbance disturbance = {.random = seed};
  sched_getaffinity(0, sizeof disturbance.allowed, &disturbance.allowed);
  choose_cpus(&disturbance, 0);
  choose_policy(&disturbance, 0);
  return disturbance;
}

void sd_disturbance_spare_caller(const sd_disturbance *disturbance) {
  sched_setaffinity(0, sizeof disturbance->allowed, &disturbance->allowed);
}

void sd_disturb(sd_disturbance *disturbance, const sd_snapshot *snapshot) {
  if (snapshot->processes.count == 0) return;
  const sd_hang_process *process =
      &snapshot->processes.items[below(disturbance, snapshot->processes.count)];
  pid_t tid = process->threads.items[below(disturbance, process->threads.count)].tid;
  // The thread may have ended since the look, and its id gone to a stranger.
  if (tgkill(process->pid, tid, 0) != 0) return;
  switch (below(disturbance, 4)) {
  case 0: choose_policy(disturbance, tid); break;
  case 1: setpriority(PRIO_PROCESS, (id_t)tid, (int)below(disturbance, NICEST + 1)); break;
  default: choose_cpus(disturbance, tid);
  }
}
