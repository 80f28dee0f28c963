// At each call that can go wrong: recording it, and taking the plan's steps.
#include <signal.h>
#include <string.h>
#include <sys/time.h>

#include "disturb/preload/preload.h"

// Past this many calls a process records one in every SAMPLE_EVERY, to bound the cost.
enum { RECORDED_IN_FULL = 5000, SAMPLE_EVERY = 61, PROBES_MAX = 32 };

bool is_recording(void) {
  return shared->records && (!shared->step_count || shared->steps[shared->step_count - 1].taken);
}

static bool is_armed(uint32_t index, const char *name) {
  const sd_shared_step *step = &shared->steps[index];
  return process->steps & BIT(index) && (index == 0 || step[-1].taken) &&
         (!step->taken || step->planned.occurrence == SD_EVERY_OCCURRENCE) &&
         strcmp(step->planned.point.call, name) == 0;
}

static bool is_in_sample(uint32_t calls) {
  return calls < RECORDED_IN_FULL || calls % SAMPLE_EVERY == 0;
}

bool is_wanted(const char *name) {
  if (!is_active()) return false;
  if (is_recording() && is_in_sample(++process->calls_recorded)) return true;
  for (uint32_t i = 0; i < SD_PLAN_STEPS_MAX; i++)
    if (is_armed(i, name)) return true;
  return false;
}

// A program may take EINTR to mean that this alarm has come.
static bool awaits_single_alarm(void) {
  struct itimerval timer = {0};
  SHIM_SYSCALL(SYS_getitimer, ITIMER_REAL, &timer);
  return timerisset(&timer.it_value) && !timerisset(&timer.it_interval);
}

// Handlers for SIGINT, SIGTERM and their like do not count: after them a program may well stop.
static bool can_be_interrupted(const call *it) {
  static const int harmless[] = {SIGCHLD, SIGALRM,   SIGUSR1, SIGUSR2, SIGWINCH,
                                 SIGPROF, SIGVTALRM, SIGIO,   SIGURG,  SIGCONT};
  uint64_t blocked = 0;
  SHIM_SYSCALL(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &blocked, sizeof blocked);
  for (size_t i = 0; i < sizeof harmless / sizeof *harmless; i++) {
    struct sigaction action;
    if (blocked >> (harmless[i] - 1) & 1 || sigaction(harmless[i], NULL, &action) != 0) continue;
    bool is_caught = action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
    if (is_caught && (it->never_restarts || !(action.sa_flags & SA_RESTART)) &&
        !(harmless[i] == SIGALRM && awaits_single_alarm()))
      return true;
  }
  return false;
}

static unsigned possible_actions(const call *it) {
  const unsigned around =
      BIT(SD_KILL_BEFORE) | BIT(SD_KILL_AFTER) | BIT(SD_FREEZE_BEFORE) | BIT(SD_FREEZE_AFTER);
  unsigned possible = it->possible | around;
  bool is_descendant = shared->processes[process->number].parent != 0;
  if (!is_descendant) possible &= ~(around | BIT(SD_KILL_INSIDE) | BIT(SD_FREEZE_INSIDE));
  if (it->error) possible |= BIT(SD_FAIL);
  if (it->blocks && can_be_interrupted(it)) possible |= BIT(SD_INTERRUPT);
  return possible;
}

// Two threads may make the same point twice, and shakedown then adds the two.
static sd_shared_point *find_point(const char *name, uint64_t stack) {
  uint64_t first = sd_mix(stack, process->number);
  for (uint64_t at = first; at != first + PROBES_MAX; at++) {
    _Atomic uint32_t *entry = &shared->by_stack[at % (2 * (uint64_t)SD_DISTURB_POINTS)];
    uint32_t number = *entry;
    sd_shared_point *point = &shared->points[number % SD_DISTURB_POINTS];
    if (number && point->stack == stack && point->process == process->number) return point;
    if (number) continue;
    if ((number = ++shared->point_count) >= SD_DISTURB_POINTS) break;
    point = &shared->points[number];
    point->stack = stack;
    memcpy(point->call, name, strnlen(name, sizeof point->call - 1));
    point->process = process->number;
    *entry = number;
    return point;
  }
  return NULL;
}

static void choose_action(call *it) {
  unsigned possible = python_is_housekeeping() ? 0 : possible_actions(it);
  if (!possible) return;
  uint64_t stack = hash_stack(it->name, NULL);
  sd_shared_point *point = is_recording() ? find_point(it->name, stack) : NULL;
  for (sd_step_action action = 0; point && action < SD_ACTION_COUNT; action++)
    point->counts[action] += possible >> action & 1;
  for (uint32_t i = 0; i < SD_PLAN_STEPS_MAX && !it->step; i++) {
    sd_shared_step *step = &shared->steps[i];
    const sd_plan_step *planned = &step->planned;
    if (!is_armed(i, it->name) || planned->point.stack != stack ||
        !(possible & BIT(planned->action)))
      continue;
    if (++step->met != planned->occurrence && planned->occurrence != SD_EVERY_OCCURRENCE) continue;
    it->action = planned->action;
    it->step = step;
    it->pid = process->pid;
  }
}

void note_step(const call *it, size_t moved) {
  sd_shared_step *step = it->step;
  if (!atomic_exchange(&step->claimed, true)) {
    step->process = process->number;
    step->error = it->error;
    step->moved = moved;
    step->size = it->size;
    if (it->object) memcpy(step->object, it->object, strnlen(it->object, sizeof step->object - 1));
    hash_stack(it->name, step);
    step->taken = true;
  }
}

void strike(const call *it) {
  switch (it->action) {
  case SD_KILL_BEFORE:
  case SD_KILL_INSIDE:
  case SD_KILL_AFTER: SHIM_SYSCALL(SYS_kill, process->pid, SIGKILL); break;
  case SD_FREEZE_BEFORE:
  case SD_FREEZE_INSIDE:
  case SD_FREEZE_AFTER:
    for (;;) SHIM_SYSCALL(SYS_kill, process->pid, SIGSTOP);
  default: break;
  }
}

bool begin_call(call *it) {
  int saved = errno;
  thread.inside = true;
  choose_action(it);
  bool fails = it->action == SD_FAIL || it->action == SD_INTERRUPT;
  if (it->action == SD_INTERRUPT) it->error = EINTR;
  if (fails || it->action == SD_KILL_BEFORE || it->action == SD_FREEZE_BEFORE) {
    note_step(it, 0);
    strike(it);
  }
  thread.inside = false;
  errno = fails ? it->error : saved;
  return !fails;
}

void end_call(call *it) {
  // The child of a fork returns here too.
  bool is_due = it->action == SD_KILL_AFTER || it->action == SD_FREEZE_AFTER;
  if (!is_due || process->pid != it->pid) return;
  note_step(it, it->size);
  strike(it);
}
