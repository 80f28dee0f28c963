// Telling a thread that spins from one that works.
//
// A busy thread's registers are sampled now and then. If a sample recurs, it and all others like it
// are stopped together and stepped once round their loops. A thread that comes back to the same
// registers and memory, without reading a clock or asking the kernel anything, will do so for ever
// unless someone else writes that memory. No part of this depends on how much CPU it gets.
#include <errno.h>
#include <math.h>
#include <sys/resource.h>

#include "hang/observe/sampler.h"
#include "process/tracee.h"

enum { LOOP_STEPS_MAX = 2048, SPINNERS_MAX = 256 };

typedef struct sample {
  pid_t tid;
  uint64_t state, sp;
  bool yielding;
} sample;

static int take_sample(void *state) {
  sample *s = state;
  sd_tracee tracee;
  int error = sd_tracee_stop(s->tid, &tracee);
  if (error) return error;
  s->state = sd_tracee_whole_state(&tracee);
  s->sp = sd_tracee_sp(&tracee);
  s->yielding = sd_tracee_was_yielding(&tracee);
  sd_tracee_release(&tracee);
  return 0;
}

static void note_refusal(sd_observer *observer, int error) {
  if (error && error != EAGAIN) observer->ptrace_error = error;
}

// A stop can cut a transfer short, so a thread that reads, writes or sleeps at all is left alone.
static bool only_computes(sd_observer *observer, sd_thread *thread) {
  sd_thread_sampler *sampler = thread->sampler;
  const char *status = sd_read_task_file(observer, thread->tid, "status");
  if (!status) return false;
  uint64_t sleeps = sd_parse_number(status, "voluntary_ctxt_switches:", 10);
  sd_read_thread_io(observer, thread);
  bool same = sampler->activity_count == sleeps + sampler->io_calls + 1;
  sampler->activity_count = sleeps + sampler->io_calls + 1;
  const char *call = same ? sd_read_task_file(observer, thread->tid, "syscall") : NULL;
  return call && strncmp(call, "running", 7) == 0;
}

static bool add_and_check_recurs(sd_samples *samples, uint64_t hash) {
  bool recurs = false;
  for (size_t i = 0; i < SD_SAMPLES_KEPT && i < samples->count; i++)
    recurs |= samples->hashes[i] == hash;
  samples->hashes[samples->count++ % SD_SAMPLES_KEPT] = hash;
  return recurs;
}

// Shows work without a stop, which would slow a loop through memory for milliseconds afterwards.
static bool stack_keeps_changing(const sd_thread *thread) {
  sd_thread_sampler *sampler = thread->sampler;
  uint8_t top[256];
  if (!sampler->sampled_sp ||
      !sd_peek(thread->tid, sampler->sampled_sp - sizeof top / 2, top, sizeof top))
    return false;
  uint64_t hash = sd_hash(SD_HASH_START, (sd_bytes){top, sizeof top});
  return !add_and_check_recurs(&sampler->stack_tops, hash) && sampler->stack_tops.count > 1;
}

static bool sample_recurs(sd_observer *observer, sd_thread *thread) {
  sd_thread_sampler *sampler = thread->sampler;
  sample s = {.tid = thread->tid};
  int error = sd_run_tracer(take_sample, &s, 0);
  note_refusal(observer, error);
  if (error) return false;
  sampler->activity_count++; // our stop counts as a sleep
  thread->yields = s.yielding || (thread->yields && sampler->registers.count % SD_SAMPLES_KEPT);
  if (!sampler->sampled_sp) sampler->sampled_sp = s.sp;
  return add_and_check_recurs(&sampler->registers, s.state);
}

static bool seems_to_spin(sd_observer *observer, sd_thread *thread) {
  sd_thread_sampler *sampler = thread->sampler;
  double now_s = observer->snapshot.watched_s;
  if (thread->activity == SD_SPINNING) return true;
  if (observer->look == SD_LOOK_LAST) {
    for (int i = 0; i < SD_SAMPLES_KEPT && thread->burning_s > 0; i++)
      if (only_computes(observer, thread) && sample_recurs(observer, thread)) return true;
    return false;
  }
  if (thread->burning_s == 0 || now_s < sampler->next_sample_s) return false;
  // The longer it has worked, the less often it is disturbed.
  sampler->next_sample_s = now_s + fmin(fmax(thread->burning_s / 8, 0.05), 2);
  return only_computes(observer, thread) && !stack_keeps_changing(thread) &&
         sample_recurs(observer, thread);
}

typedef struct spinner {
  const sd_hang_process *process;
  sd_thread *thread;
  uint64_t loop; // the result: 0 unless it spins
} spinner;

typedef struct lap_test {
  size_t count;
  spinner spinners[SPINNERS_MAX];
} lap_test;

typedef struct lap {
  sd_tracee tracee;
  sd_shared_range clock; // the vDSO
  size_t steps;          // 0 unless it loops
  uint64_t state, memory;
} lap;

static bool advance(lap *l, size_t steps) {
  for (; steps; steps--) {
    uint64_t pc = sd_tracee_pc(&l->tracee);
    if ((pc >= l->clock.start && pc < l->clock.end) || sd_tracee_next_is_impure(&l->tracee) ||
        !sd_tracee_step(&l->tracee))
      return false;
  }
  return true;
}

// Steps until the registers recur, and on to the same point of the loop as any other time.
static size_t measure_loop(lap *l) {
  uint64_t states[LOOP_STEPS_MAX];
  for (size_t now = 0; now < LOOP_STEPS_MAX && advance(l, 1); now++) {
    states[now] = sd_tracee_state(&l->tracee);
    size_t first = 0;
    while (states[first] != states[now]) first++;
    if (first == now) continue;
    size_t least = first;
    for (size_t i = first; i < now; i++)
      if (states[i] < states[least]) least = i;
    return advance(l, least - first) ? now - first : 0;
  }
  return 0;
}

// Sets each looping thread's `memory`. Threads of one process are next to each other.
static void hash_memories(const lap_test *p, lap *laps, const sd_shared_range *skipped) {
  const sd_hang_process *hashed = NULL;
  uint64_t hash = 0;
  for (size_t i = 0; i < p->count; i++) {
    if (!laps[i].steps) continue;
    if (hashed != p->spinners[i].process &&
        !sd_hash_memory(p->spinners[i].process, skipped, p->count, &hash))
      hash = 0;
    hashed = p->spinners[i].process;
    laps[i].memory = hash;
  }
}

// All stay stopped throughout: two threads that take turns each look stuck when seen alone.
static int prove(void *state) {
  lap_test *p = state;
  SD_AUTO_FREE lap *laps = sd_alloc(p->count, sizeof *laps);
  sd_shared_range skipped[SPINNERS_MAX] = {0};
  int error = 0;
  for (size_t i = 0; i < p->count && !error; i++)
    error = sd_tracee_stop(p->spinners[i].thread->tid, &laps[i].tracee);
  for (size_t i = 0; i < p->count && !error; i++) {
    laps[i].clock = sd_find_vdso(p->spinners[i].process);
    sd_tracee_rseq_area(&laps[i].tracee, &skipped[i].start, &skipped[i].end);
    laps[i].steps = measure_loop(&laps[i]);
    if (!laps[i].steps) sd_tracee_release(&laps[i].tracee);
  }
  hash_memories(p, laps, skipped);
  for (size_t i = 0; i < p->count; i++) {
    lap *l = &laps[i];
    l->state = l->steps ? sd_tracee_whole_state(&l->tracee) : 0;
    if (l->steps && l->memory && advance(l, l->steps) &&
        sd_tracee_whole_state(&l->tracee) == l->state)
      p->spinners[i].loop = l->state ^ l->memory;
    else l->steps = 0;
  }
  hash_memories(p, laps, skipped);
  for (size_t i = 0; i < p->count; i++) {
    if (p->spinners[i].loop != (laps[i].state ^ laps[i].memory)) p->spinners[i].loop = 0;
    sd_tracee_release(&laps[i].tracee);
  }
  return error;
}

static bool is_busy(const sd_thread *thread) {
  return thread->activity == SD_RUNNING || thread->activity == SD_SPINNING;
}

// A tuner may bound a candidate by CPU time. A limit that we have too is only the site's.
static bool has_own_cpu_limit(const sd_hang_process *process) {
  struct rlimit theirs, ours;
  return prlimit(process->pid, RLIMIT_CPU, NULL, &theirs) == 0 &&
         getrlimit(RLIMIT_CPU, &ours) == 0 && theirs.rlim_cur < ours.rlim_cur;
}

// With a timer beside it, a spinner could not be ended anyway.
static bool could_be_stuck(const sd_hang_process *process) {
  bool any_busy = false;
  SD_EACH(thread, &process->threads) {
    if (!is_busy(thread) && (thread->wait.timed || thread->still_s == 0)) return false;
    any_busy |= is_busy(thread);
  }
  return any_busy && !process->has_timer && !has_own_cpu_limit(process);
}

// Adds the process's busy threads if every one of them has been seen to repeat itself. It asks only
// the first that has not, so that a process at work is disturbed in one thread alone.
static bool add_spinners(sd_observer *observer, sd_hang_process *process, lap_test *p) {
  bool last = observer->look == SD_LOOK_LAST, any_new = false;
  size_t first = p->count;
  SD_EACH(thread, &process->threads) {
    sd_thread_sampler *sampler = thread->sampler;
    if (thread->burning_s == 0 || !is_busy(thread)) sampler->repeats = false;
    if (!is_busy(thread)) continue;
    bool rests = !last && observer->snapshot.watched_s < sampler->next_lap_test_s;
    sampler->repeats = !rests && (sampler->repeats || seems_to_spin(observer, thread));
    if (!sampler->repeats || p->count == SPINNERS_MAX) {
      p->count = first;
      return false;
    }
    any_new |= thread->activity != SD_SPINNING;
    p->spinners[p->count++] = (spinner){process, thread};
  }
  return any_new;
}

static void record(const sd_observer *observer, const spinner *s) {
  sd_thread *thread = s->thread;
  if (!s->loop || s->loop != thread->sampler->loop) thread->still_s = 0;
  if (!s->loop)
    thread->sampler->next_lap_test_s = observer->snapshot.watched_s + fmin(thread->burning_s, 10);
  thread->activity = s->loop ? SD_SPINNING : SD_RUNNING;
  thread->sampler->loop = s->loop;
  thread->sampler->repeats = s->loop;
}

void sd_look_for_spinners(sd_observer *observer) {
  lap_test p = {0};
  bool due = sd_is_thorough(observer);
  SD_EACH(process, &observer->snapshot.processes) {
    size_t before = p.count;
    if (observer->look == SD_LOOK_LAST || could_be_stuck(process))
      due |= add_spinners(observer, process, &p);
    if (p.count > before && !process->sampler->maps.size) sd_read_maps(process);
    SD_EACH(thread, &process->threads) {
      if (p.count == before && thread->activity == SD_SPINNING) thread->activity = SD_RUNNING;
    }
  }
  if (!due || p.count == 0) return;
  note_refusal(observer, sd_run_tracer(prove, &p, sizeof p));
  for (size_t i = 0; i < p.count; i++) record(observer, &p.spinners[i]);
}
