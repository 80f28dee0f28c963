// What each thread has to do with a device's driver. Stacks tell, since the driver's threads have
// no fixed names and its waits no fixed system call.
#include <fnmatch.h>
#include <math.h>

#include "base/file.h"
#include "devices/apis.h"
#include "hang/observe/sampler.h"

// A thread that is still ready after this long is at work, and not between two ticks.
static const double BUSY_S = 0.5, SETTLED_S = 0.2;

static bool is_in(const char *path, const char *const *patterns) {
  for (; path && *patterns; patterns++)
    if (fnmatch(*patterns, sd_base_name(path), 0) == 0) return true;
  return false;
}

static bool is_cuda(const char *path) {
  return is_in(path, (const char *[]){SD_CUDA_LIBRARIES, NULL});
}

static bool is_opencl(const char *path) {
  return is_in(path, (const char *[]){SD_OPENCL_LIBRARIES, NULL});
}

void sd_note_device_library(sd_hang_process *process, const sd_mapping *mapping) {
  process->uses_cuda |= mapping->executable && is_cuda(mapping->path);
  process->sampler->uses_opencl |= mapping->executable && is_opencl(mapping->path);
  if (mapping->writable && is_in(mapping->path, (const char *[]){SD_CUDA_PRELOAD, NULL}))
    process->sampler->cuda_data = (sd_shared_range){mapping->start, mapping->end};
  if (mapping->writable && is_in(mapping->path, (const char *[]){SD_OPENCL_LAYER, NULL}))
    process->sampler->opencl_data = (sd_shared_range){mapping->start, mapping->end};
}

// Through which any code starts, waits and reads the clock.
static bool is_plumbing(const sd_frame *frame) {
  static const char *const libraries[] = {
      "libc.so*", "libc-[0-9]*", "libpthread*", "librt[.-]*",     "ld-linux*", "libstdc++*",
      "libc++*",  "\\[vdso*",    "linux-vdso*", "libshakedown-*", "ld-[0-9]*", NULL};
  return !frame->python && (!frame->module || is_in(frame->module, libraries));
}

typedef struct stack_facts {
  const sd_frame *innermost, *outermost; // other than plumbing
  bool has_others;                       // than the driver's
  uint64_t call;                         // a hash of those
} stack_facts;

static stack_facts facts_of(const sd_stack *stack) {
  stack_facts facts = {.call = SD_HASH_START};
  SD_EACH(frame, &stack->frames) {
    if (is_plumbing(frame)) continue;
    if (!facts.innermost) facts.innermost = frame;
    facts.outermost = frame;
    if (is_cuda(frame->module)) continue;
    facts.has_others = true;
    uint64_t place[] = {frame->offset, (uint64_t)frame->line};
    facts.call = sd_hash(facts.call, (sd_bytes){(const uint8_t *)place, sizeof place});
  }
  return facts;
}

static sd_device_role role_of(const sd_hang_process *process, const sd_thread *thread,
                              const stack_facts *facts) {
  if (!facts->innermost) return SD_ROLE_NONE;
  bool is_main = thread->tid == process->pid;
  if (is_cuda(facts->outermost->module) && !is_main) {
    if (!thread->sampler->stack_whole) return SD_ROLE_NONE;
    if (facts->has_others) return SD_ROLE_CALLBACK;
    return thread->activity == SD_BLOCKED ? SD_ROLE_DRIVER_IDLE : SD_ROLE_NONE;
  }
  // A forked child has lost the driver's threads, and that is what it waits for.
  if (process->lost.count) return SD_ROLE_NONE;
  if (is_cuda(facts->innermost->module)) return SD_ROLE_AWAITS_CUDA;
  bool is_opencls_own = is_opencl(facts->outermost->module) && !is_main;
  bool waits = sd_is_ownerless(thread->wait.kind) || sd_waits_for(thread, SD_WAIT_UNKNOWN);
  return is_opencl(facts->innermost->module) && !is_opencls_own && waits ? SD_ROLE_AWAITS_OPENCL
                                                                         : SD_ROLE_NONE;
}

static bool is_busy(const sd_thread *thread) {
  return thread->activity == SD_SPINNING ||
         (thread->activity == SD_RUNNING && thread->burning_s >= BUSY_S);
}

static bool is_at_rest(const sd_thread *thread) {
  return thread->activity == SD_BLOCKED || thread->activity == SD_IN_DRIVER;
}

static bool is_in_idle_place(const sd_thread *thread) {
  const sd_samples *places = &thread->sampler->idle_places;
  for (size_t i = 0; i < SD_SAMPLES_KEPT && i < places->count; i++)
    if (places->hashes[i] == thread->sampler->place) return true;
  return false;
}

// For how long a thread that keeps running may have been in one call.
static double without_progress_s(const sd_observer *observer, const sd_thread *thread) {
  double logged_s = observer->snapshot.watched_s - thread->sampler->cuda_progress_at_s;
  return fmin(fmin(is_at_rest(thread) ? thread->same_s : thread->burning_s, thread->silent_s),
              logged_s);
}

// These two drop a role that no longer holds, and say whether the stack is due to be read.
static bool review_resting(const sd_observer *observer, sd_thread *thread, double stall_s) {
  sd_thread_sampler *sampler = thread->sampler;
  if (is_in_idle_place(thread)) {
    thread->device_role = SD_ROLE_DRIVER_IDLE;
    return false;
  }
  if (sampler->role_place == sampler->place) return sd_is_thorough(observer);
  thread->device_role = SD_ROLE_NONE;
  // One that comes round on a timer, or polls a descriptor, would hide a hang from the start.
  bool may_hide = thread->wait.timed || thread->wait.fds.count;
  return sd_is_thorough(observer) ||
         thread->same_s >= (may_hide ? fmin(SETTLED_S, stall_s / 2) : stall_s / 2);
}

static bool review_busy(const sd_observer *observer, const sd_hang_process *process,
                        sd_thread *thread, double stall_s) {
  sd_thread_sampler *sampler = thread->sampler;
  double now_s = observer->snapshot.watched_s;
  double quiet_s = without_progress_s(observer, thread);
  if (sampler->role_place) thread->device_role = SD_ROLE_NONE;
  sampler->role_place = 0;
  if (!process->uses_cuda) return false;
  if (observer->look == SD_LOOK_LAST) return true;
  // Reading it takes a stop, so a thread that shows any progress is left alone.
  if (quiet_s < stall_s / 4 || now_s < sampler->next_role_s) return false;
  sampler->next_role_s = now_s + fmax(stall_s, quiet_s) / 8;
  return true;
}

// A driver that keeps frame pointers and no symbols can be unwound only from a stop. It must expect
// signals, so unlike the program it is not upset by one.
static bool needs_stop(const sd_observer *observer, const sd_thread *thread) {
  const sd_thread_sampler *sampler = thread->sampler;
  const sd_frame *innermost = facts_of(&thread->stack).innermost;
  bool is_in_driver = innermost && (is_cuda(innermost->module) || is_opencl(innermost->module));
  return is_in_driver && !sampler->stack_whole &&
         (sampler->role_place != sampler->place || observer->look == SD_LOOK_LAST);
}

static void read_stacks(sd_observer *observer, sd_hang_process *process, const sd_pids *resting,
                        const sd_pids *busy) {
  SD_AUTO_PIDS stopped = {0};
  sd_observer_read_stacks(observer, &(sd_pids){&process->pid, 1});
  SD_EACH(thread, &process->threads) {
    bool is_cut_short = sd_pids_contain(resting, thread->tid) && needs_stop(observer, thread);
    thread->sampler->role_stops += is_cut_short;
    if (is_cut_short || sd_pids_contain(busy, thread->tid)) *SD_PUSH(&stopped) = thread->tid;
  }
  if (stopped.count) sd_observer_finish_stacks(observer, &stopped, true);
}

static void assign_role(const sd_observer *observer, const sd_hang_process *process,
                        sd_thread *thread, double stall_s) {
  sd_thread_sampler *sampler = thread->sampler;
  if (sampler->role_place == sampler->place && !sampler->stack_whole) return;
  stack_facts facts = facts_of(&thread->stack);
  sd_device_role role = role_of(process, thread, &facts);
  // Without this call's start, it is given no more than the time before a first reading.
  if (role != thread->device_role || facts.call != sampler->device_call)
    sampler->device_call_at_s = observer->snapshot.watched_s - (sampler->device_call ? 0 : stall_s);
  sampler->device_call = facts.call;
  thread->device_role = role;
  sampler->role_place = is_at_rest(thread) ? sampler->place : 0;
  if (role == SD_ROLE_DRIVER_IDLE)
    sampler->idle_places.hashes[sampler->idle_places.count++ % SD_SAMPLES_KEPT] = sampler->place;
}

static double time_in_wait(const sd_observer *observer, const sd_thread *thread) {
  double quiet_s = without_progress_s(observer, thread);
  // A stop of ours wakes it, which two looks in a row may notice.
  if (is_at_rest(thread) && thread->wakeups <= 2 * thread->sampler->role_stops)
    return thread->same_s;
  if (is_at_rest(thread))
    return thread->wait.timed ? fmax(quiet_s, thread->still_s) : thread->still_s;
  return fmin(quiet_s, observer->snapshot.watched_s - thread->sampler->device_call_at_s);
}

// One that keeps asking whether the work is done may be anywhere in its loop.
static void time_waits(const sd_observer *observer, sd_hang_process *process) {
  const sd_process_sampler *sampler = process->sampler;
  double now_s = observer->snapshot.watched_s;
  SD_EACH(thread, &process->threads) {
    thread->polls_device = thread->tid == sampler->cuda_activity.asking_tid &&
                           now_s - sampler->cuda_refusal_at_s < 1 &&
                           sampler->cuda_refusal_at_s > thread->sampler->cuda_progress_at_s;
    if (thread->polls_device) thread->device_s = now_s - thread->sampler->cuda_progress_at_s;
    else thread->device_s = sd_awaits_device(thread) ? time_in_wait(observer, thread) : 0;
  }
}

static void look_at_process(sd_observer *observer, sd_hang_process *process, double stall_s) {
  SD_AUTO_PIDS resting = {0};
  SD_AUTO_PIDS busy = {0};
  sd_read_launch_logs(observer, process);
  SD_EACH(thread, &process->threads) {
    bool is_between_ticks = thread->activity == SD_RUNNING && thread->wakeups >= 2;
    if (thread->same_s == 0) thread->sampler->role_stops = 0;
    if (is_at_rest(thread)) {
      if (review_resting(observer, thread, stall_s)) *SD_PUSH(&resting) = thread->tid;
    } else if (is_busy(thread)) {
      if (review_busy(observer, process, thread, stall_s)) *SD_PUSH(&busy) = thread->tid;
    } else if (!is_between_ticks) {
      thread->device_role = SD_ROLE_NONE;
      thread->sampler->role_place = thread->sampler->device_call = 0;
    }
  }
  if (resting.count || busy.count) read_stacks(observer, process, &resting, &busy);
  SD_EACH(thread, &process->threads) {
    if (sd_pids_contain(&resting, thread->tid) || sd_pids_contain(&busy, thread->tid))
      assign_role(observer, process, thread, stall_s);
  }
  time_waits(observer, process);
}

void sd_observer_look_at_devices(sd_observer *observer, double stall_s) {
  SD_EACH(process, &observer->snapshot.processes) {
    if (process->uses_cuda || process->sampler->uses_opencl)
      look_at_process(observer, process, stall_s);
  }
}
