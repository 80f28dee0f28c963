// What a polling thread keeps trying. It shows nowhere in /proc, so one lap of the loop is traced.
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include "hang/observe/sampler.h"
#include "process/calls.h"

enum { CALLS_MAX = 96, BUSY_REPEATS_MIN = 8, POLLERS_MAX = 16 };
static const double SLEEPER_PATIENCE_S = 1.3, BUSY_PATIENCE_S = 0.1, TOTAL_PATIENCE_S = 2;

// A lap makes many calls. The one that says most about why it goes round again is kept.
enum { FOUND_FILE = 1, MISSED_FILE, ASKED_FOR_CHILD, COULD_NOT_CREATE, COULD_NOT_LOCK };

typedef struct lap {
  sd_hang_process *process;
  sd_thread *thread;
  int calls, weight;
  int repeats; // of the call that is kept
} lap;

// A call that names a file. Arguments count from 1, and a `folder` of 0 is the working directory.
typedef struct path_call {
  long number;
  int folder, name;
  bool only_looks;
} path_call;

static const path_call path_calls[] = {
    {SYS_openat, 1, 2},          {SYS_mkdirat, 1, 2},        {SYS_linkat, 3, 4},
    {SYS_symlinkat, 2, 3},       {SYS_statx, 1, 2, true},    {SYS_newfstatat, 1, 2, true},
    {SYS_faccessat, 1, 2, true}, {SD_SYS_open, 0, 1},        {SYS_faccessat2, 1, 2, true},
    {SD_SYS_mkdir, 0, 1},        {SD_SYS_link, 0, 2},        {SD_SYS_symlink, 0, 2},
    {SD_SYS_stat, 0, 1, true},   {SD_SYS_lstat, 0, 1, true}, {SD_SYS_access, 0, 1, true},
};

static void keep(lap *l, int weight, sd_retry retry, const char *path) {
  const char *kept = l->thread->retry.path;
  l->repeats += weight == l->weight && (!path || strcmp(path, kept) == 0);
  if (weight <= l->weight) return;
  l->weight = weight;
  l->repeats = 0;
  sd_retry_clear(&l->thread->retry);
  l->thread->retry = retry;
  l->thread->retry.path = sd_copy_text(path);
}

static sd_retry describe_file(const char *path, sd_retry_kind kind) {
  sd_retry retry = {kind};
  struct statx info;
  if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC | AT_SYMLINK_NOFOLLOW,
            STATX_INO | STATX_BTIME | STATX_CTIME, &info) != 0)
    return retry;
  struct statx_timestamp made = info.stx_mask & STATX_BTIME ? info.stx_btime : info.stx_ctime;
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  retry.object = sd_file_object(info.stx_dev_major, info.stx_dev_minor, info.stx_ino);
  retry.file_age_s =
      fmax(0, (double)(now.tv_sec - made.tv_sec) + (double)(now.tv_nsec - made.tv_nsec) / 1e9);
  return retry;
}

static void see_path_call(lap *l, const sd_traced_call *call, const path_call *spec) {
  sd_named_file file;
  int folder = spec->folder ? (int)call->args[spec->folder - 1] : AT_FDCWD;
  if (!sd_read_named_file(l->thread->tid, folder, call->args[spec->name - 1], &file)) return;
  if (call->result == -EEXIST)
    keep(l, COULD_NOT_CREATE, describe_file(file.path, SD_RETRY_CREATE), file.name);
  else if (call->result == -ENOENT) keep(l, MISSED_FILE, (sd_retry){SD_RETRY_ABSENT}, file.name);
  else if (call->result == 0 && spec->only_looks)
    keep(l, FOUND_FILE, describe_file(file.path, SD_RETRY_PRESENT), file.name);
}

static void see_refused_lock(lap *l, const sd_traced_call *call) {
  int command = (int)call->args[1];
  sd_retry retry = {SD_RETRY_LOCK, .lock = sd_whole_file_lock(call->args)};
  if (call->number == SYS_fcntl && ((command != F_SETLK && command != F_OFD_SETLK) ||
                                    !sd_read_range_lock(l->thread->tid, call->args, &retry.lock)))
    return;
  sd_descriptor_link link;
  if (!sd_read_descriptor_link(l->thread->tid, retry.lock.fd, true, &link)) return;
  retry.object = link.object;
  keep(l, COULD_NOT_LOCK, retry, link.target);
}

static void see_result(lap *l, const sd_traced_call *call) {
  bool refused = call->result == -EAGAIN || call->result == -EACCES;
  pid_t child = l->process->sampler->foreign_ids ? 0 : (pid_t)call->args[0];
  if ((call->number == SYS_flock || call->number == SYS_fcntl) && refused)
    see_refused_lock(l, call);
  if (call->number == SYS_wait4 && call->result == 0) {
    sd_retry *known = &l->thread->retry;
    // A lap that asks for several children waits for any of them.
    if (known->kind == SD_RETRY_CHILD && known->child != child) known->child = 0;
    keep(l, ASKED_FOR_CHILD, (sd_retry){SD_RETRY_CHILD, .child = child > 0 ? child : 0}, NULL);
  }
  for (const path_call *spec = path_calls; spec < path_calls + SD_COUNT(path_calls); spec++)
    if (spec->number == call->number) see_path_call(l, call, spec);
}

static bool see_call(void *state, const sd_traced_call *call) {
  lap *l = state;
  if (call->has_returned) {
    see_result(l, call);
    return true;
  }
  const sd_call *sleep = &l->thread->sampler->call;
  bool is_round = l->thread->activity == SD_BLOCKED && l->calls > 0 && call->sp == sleep->sp &&
                  call->pc == sleep->pc;
  return !is_round && ++l->calls < CALLS_MAX;
}

// Only a thread that has come through a stop for its registers is known to be in no transfer.
static bool may_poll_without_sleep(const sd_thread *thread) {
  return thread->activity == SD_RUNNING && thread->burning_s > 0 && !thread->yields &&
         thread->sampler->registers.count;
}

static void trace_lap(sd_hang_process *process, sd_thread *thread, sd_deadline end) {
  double patience_s = thread->activity == SD_BLOCKED ? SLEEPER_PATIENCE_S : BUSY_PATIENCE_S;
  lap traced = {process, thread};
  sd_trace_calls(thread->tid, sd_deadline_min(end, sd_deadline_in(patience_s)), see_call, &traced);
  // With no sleep to mark a lap, only the same call over and over tells polling from work.
  if (thread->activity != SD_BLOCKED && traced.repeats < BUSY_REPEATS_MIN)
    sd_retry_clear(&thread->retry);
}

void sd_observer_trace_pollers(sd_observer *observer, bool busy_ones_too) {
  sd_deadline end = sd_deadline_in(TOTAL_PATIENCE_S);
  int traced = 0;
  bool wants_lock = false;
  // Main threads first: the others are mostly heartbeats.
  for (int leaders = 1; leaders >= 0; leaders--) {
    SD_EACH(process, &observer->snapshot.processes) {
      SD_EACH(thread, &process->threads) {
        bool polls = sd_sleeps_in_loop(thread) || (busy_ones_too && may_poll_without_sleep(thread));
        if (!polls || (thread == process->threads.items) != leaders || traced == POLLERS_MAX ||
            sd_deadline_passed(end))
          continue;
        traced++;
        trace_lap(process, thread, end);
        // Every age in a snapshot is as of its look.
        sd_retry *retry = &thread->retry;
        retry->file_age_s = fmax(0, retry->file_age_s - sd_seconds_since(observer->last_look_ns));
        wants_lock |= retry->kind == SD_RETRY_LOCK;
      }
    }
  }
  if (!wants_lock) return;
  SD_EACH(process, &observer->snapshot.processes) sd_read_descriptors(observer, process, true);
  sd_mark_outside_ends(observer);
}
