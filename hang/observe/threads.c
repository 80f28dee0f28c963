// What a thread is doing, and for how long it has been doing it.
#include <errno.h>
#include <fcntl.h>
#include <math.h>

#include "hang/observe/sampler.h"
#include "process/calls.h"

// These files come whole in one read, which saves the second that would find their end.
const char *sd_read_task_file(sd_observer *observer, pid_t tid, const char *name) {
  enum { CHUNK = 4096 };
  char path[96];
  snprintf(path, sizeof path, "/proc/%d/task/%d/%s", tid, tid, name);
  SD_AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return NULL;
  sd_buffer_clear(&observer->text);
  for (ssize_t got = CHUNK; got >= CHUNK / 2;) {
    got = read(fd, sd_must(sd_buffer_reserve(&observer->text, CHUNK)), CHUNK);
    if (got < 0) return NULL;
    sd_buffer_commit(&observer->text, (size_t)got);
  }
  return sd_buffer_text(&observer->text);
}

static bool read_counts(sd_observer *observer, pid_t tid, sd_run_counts *out) {
  const char *text = sd_read_task_file(observer, tid, "schedstat");
  if (text && sd_parse_run_counts(text, out) && out->slices) return true;
  // A kernel without CONFIG_SCHED_INFO, or a thread that has yet to run.
  text = sd_read_task_file(observer, tid, "status");
  if (!text) return false;
  *out = (sd_run_counts){.slices = sd_parse_number(text, "voluntary_ctxt_switches:", 10) +
                                   sd_parse_number(text, "nonvoluntary_ctxt_switches:", 10)};
  return true;
}

static char read_state(sd_observer *observer, pid_t tid) {
  const char *text = sd_read_task_file(observer, tid, "stat");
  sd_proc_stat stat;
  if (!text || !sd_proc_parse_stat(text, &stat) || stat.state == 'X') return 'Z';
  return stat.state;
}

void sd_read_thread_io(sd_observer *observer, sd_thread *thread) {
  sd_thread_sampler *sampler = thread->sampler;
  const char *text = sd_read_task_file(observer, thread->tid, "io");
  sampler->io_read_at_s = observer->snapshot.watched_s;
  if (!text) return;
  uint64_t written = sd_parse_number(text, "wchar:", 10);
  if (written != sampler->bytes_written) thread->silent_s = 0;
  sampler->bytes_written = written;
  sampler->io_calls = sd_parse_number(text, "syscr:", 10) + sd_parse_number(text, "syscw:", 10);
}

// After a stop, poll, sleeps and timed futex waits go on as restart_syscall, arguments intact.
static long restarted_call(sd_observer *observer, const sd_thread *thread, const sd_call *call) {
  const sd_call *before = &thread->sampler->call;
  if (before->sp == call->sp && before->pc == call->pc) return before->number;
  const char *place = sd_read_task_file(observer, thread->tid, "wchan");
  if (place && strstr(place, "poll")) return SD_SYS_poll;
  if (place && strstr(place, "futex")) return SYS_futex;
  return place && strstr(place, "nanosleep") ? SYS_nanosleep : call->number;
}

// A thread in a frozen cgroup looks asleep, and keeps the call that the freeze interrupted.
static bool is_frozen(sd_observer *observer, pid_t tid) {
  const char *place = sd_read_task_file(observer, tid, "wchan");
  return place && (strstr(place, "freezer") || strcmp(place, "get_signal") == 0);
}

// False if the thread has ended. The state costs a read, so it is left out for one that just ran.
static bool read_activity(sd_observer *observer, sd_thread *thread, bool in_full,
                          sd_activity *activity) {
  const char *text = sd_read_task_file(observer, thread->tid, "syscall");
  sd_call call = {0};
  bool visible = text && sd_parse_call(text, &call);
  thread->sampler->call_hidden = !visible;
  char state = call.running ? 'R' : 'S';
  if (!call.running && (in_full || !visible || call.number < 0))
    state = read_state(observer, thread->tid);
  if (visible && !call.running) {
    if (call.number == SYS_restart_syscall) call.number = restarted_call(observer, thread, &call);
    thread->sampler->call = call;
  }
  switch (state) {
  case 'Z': return false;
  case 'R': *activity = SD_RUNNING; break;
  case 'S': *activity = visible ? SD_BLOCKED : SD_HIDDEN; break;
  case 'T': *activity = SD_STOPPED; break;
  case 't': *activity = SD_TRACED; break;
  default: *activity = SD_IN_DRIVER;
  }
  if (*activity == SD_BLOCKED && sd_is_thorough(observer) && is_frozen(observer, thread->tid))
    *activity = SD_FROZEN;
  return true;
}

// On a loaded machine a busy thread gets little CPU, but spends the rest in the queue for it.
bool sd_is_burning(const sd_observer *observer, sd_run_counts spent) {
  // One wake-up can fill the time between two looks that follow each other at once.
  double step_ns = fmax(observer->step_s, 0.02) * 1e9;
  double run_ns = (double)spent.run_ns, queued_ns = (double)spent.queued_ns;
  return run_ns > 0.25 * step_ns || (run_ns > 0.03 * step_ns && run_ns + queued_ns > 0.4 * step_ns);
}

static void keep_time(const sd_observer *observer, sd_thread *thread, bool ran, bool burning) {
  sd_thread_sampler *sampler = thread->sampler;
  uint64_t place = sampler->call.sp ^ sampler->call.pc << 16 ^ (uint64_t)sampler->call.number << 48;
  bool moved = burning || place != sampler->place;
  sampler->place = place;
  thread->same_s = moved ? 0 : thread->same_s + observer->step_s;
  thread->wakeups = moved ? 0 : thread->wakeups + (ran && thread->wakeups < INT16_MAX);
  bool stays_ready =
      sampler->was_running && (thread->activity == SD_RUNNING || thread->activity == SD_SPINNING);
  thread->burning_s = burning || stays_ready ? thread->burning_s + observer->step_s : 0;
  thread->silent_s += sampler->known ? observer->step_s : 0;
  bool still = thread->activity == SD_SPINNING || (!ran && thread->activity != SD_RUNNING);
  thread->still_s = still ? thread->still_s + observer->step_s : 0;
}

static void forget_wait(sd_thread *thread) {
  sd_wait *wait = &thread->wait;
  *wait = (sd_wait){.fds = {wait->fds.items, 0, wait->fds.capacity}};
  thread->sampler->timeout_assumed = false;
}

static bool is_between_ticks(const sd_thread *thread) {
  // A driver's callback that keeps coming back to one wait is asking for Python's global lock.
  bool ticks = thread->sampler->was_ticking || thread->device_role == SD_ROLE_CALLBACK;
  return thread->activity == SD_RUNNING && thread->wakeups >= 2 && ticks && thread->burning_s < 1;
}

// A tuner that gives each candidate its time in turn makes the same call, but is not polling.
static void note_timed_wait(sd_thread *thread) {
  const double long_wait_s = 1;
  sd_thread_sampler *sampler = thread->sampler;
  const sd_wait *wait = &thread->wait;
  int fd = wait->fds.count ? wait->fds.items[0].fd : -1;
  if (wait->timed && fd != sampler->first_fd && sampler->slept_s >= long_wait_s) {
    thread->wakeups = 0;
    thread->same_s = 0;
  }
  sampler->first_fd = fd;
  sampler->slept_s = 0;
  // Threads that take turns with Python's global lock wait on a futex with a timeout, and do work.
  sampler->was_ticking = wait->timed && !sd_is_futex_wait(wait->kind);
}

bool sd_look_at_thread(sd_observer *observer, sd_hang_process *process, sd_thread *thread) {
  sd_thread_sampler *sampler = thread->sampler;
  sd_run_counts counts;
  sd_retry_clear(&thread->retry);
  if (!read_counts(observer, thread->tid, &counts)) return false;
  bool ran = !sampler->known || memcmp(&counts, &sampler->counts, sizeof counts) != 0;
  sd_run_counts spent = {0};
  if (sampler->known)
    spent = (sd_run_counts){counts.run_ns - sampler->counts.run_ns,
                            counts.queued_ns - sampler->counts.queued_ns};
  process->sampler->spent.run_ns += spent.run_ns;
  process->sampler->spent.queued_ns += spent.queued_ns;
  sampler->counts = counts;
  if (!ran && sampler->settled && !sd_is_thorough(observer)) {
    keep_time(observer, thread, false, false);
    // A lock changes hands without waking all its waiters.
    if (sd_is_futex_wait(thread->wait.kind) && sd_is_lock_wait(thread->wait.kind))
      sd_decode_futex(process, thread);
    return true;
  }

  sd_activity activity = SD_RUNNING;
  if (!read_activity(observer, thread, !ran || sd_is_thorough(observer), &activity)) return false;
  bool running = activity == SD_RUNNING, settled = !ran && !running;
  bool spins_on = running && thread->activity == SD_SPINNING;
  if (!spins_on) thread->activity = activity;
  observer->newly_settled |= settled && !sampler->settled && thread->wakeups < 2;
  process->sampler->ran |= !settled;
  if (!settled && !spins_on) {
    sd_stack_free(&thread->stack);
    sampler->stack_read = sampler->stack_whole = sampler->holds_gil = false;
    sampler->joined = 0;
  }
  sampler->slept_s = fmax(sampler->slept_s, thread->still_s);
  keep_time(observer, thread, ran, sd_is_burning(observer, spent));
  if (settled ? !sampler->settled : observer->snapshot.watched_s - sampler->io_read_at_s >= 1)
    sd_read_thread_io(observer, thread);
  sampler->known = true;
  sampler->settled = settled;
  sampler->was_running = running;
  forget_wait(thread);
  if (observer->look == SD_LOOK_LAST && is_between_ticks(thread))
    activity = thread->activity = SD_BLOCKED;
  if (activity != SD_BLOCKED) return true;
  sd_decode_wait(observer, process, thread);
  note_timed_wait(thread);
  return true;
}
