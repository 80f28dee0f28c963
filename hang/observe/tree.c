// Which processes and threads there are, and which have ended.
#include <math.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/file.h"
#include "base/sorted.h"
#include "hang/observe/sampler.h"
#include "process/name.h"

enum {
  DEATHS_KEPT = 64,
  PIDFDS_MAX = 512,
  PF_FORKNOEXEC = 0x40,
};

// PIDFD_GET_INFO, which since Linux 6.15 gives the status of a process that was already reaped.
typedef struct pidfd_info {
  uint64_t mask, cgroup;
  uint32_t ids[11];
  int32_t wait_status;
} pidfd_info;
enum { PIDFD_HAS_EXIT = 1 << 3 };

// Most of our descriptors are left for everything else.
static long pidfds_max(void) {
  long share = sysconf(_SC_OPEN_MAX) / 4;
  return share < PIDFDS_MAX ? share : PIDFDS_MAX;
}

static void read_exit_status(int pidfd, sd_ended *death) {
  pidfd_info info = {.mask = PIDFD_HAS_EXIT};
  if (pidfd < 0 || ioctl(pidfd, _IOWR(0xff, 11, pidfd_info), &info) != 0) return;
  death->status_known = info.mask & PIDFD_HAS_EXIT;
  death->wait_status = death->status_known ? info.wait_status : 0;
}

// Takes over what the death owns.
static void remember_death(sd_snapshot *snapshot, const sd_ended *death) {
  SD_EACH(known, &snapshot->deaths) {
    if (!death->pid || known->pid != death->pid) continue;
    if (death->status_known) known->wait_status = death->wait_status;
    known->status_known |= death->status_known;
    free(death->held.items);
    return;
  }
  if (snapshot->deaths.count == DEATHS_KEPT) {
    // A busy tree's ordinary exits must not push out the one crash.
    size_t dropped = 0;
    while (dropped < DEATHS_KEPT / 2 && snapshot->deaths.items[dropped].wait_status) dropped++;
    if (dropped == DEATHS_KEPT / 2) dropped = 0;
    sd_ended *slot = &snapshot->deaths.items[dropped];
    free(slot->held.items);
    memmove(slot, slot + 1, (--snapshot->deaths.count - dropped) * sizeof *slot);
  }
  *SD_PUSH(&snapshot->deaths) = *death;
}

static void forget_thread(sd_thread *thread) { free(SD_MOVE(thread->sampler)); }

void sd_forget_process(sd_hang_process *process) {
  SD_EACH(thread, &process->threads) forget_thread(thread);
  sd_close(&process->sampler->pidfd);
  sd_buffer_free(&process->sampler->maps);
  free(process->sampler->shared.items);
  free(SD_MOVE(process->sampler));
}

static double age_of(uint64_t start_ticks) {
  struct timespec now;
  clock_gettime(CLOCK_BOOTTIME, &now);
  double started_s = (double)start_ticks / (double)sysconf(_SC_CLK_TCK);
  return fmax(0, (double)now.tv_sec + (double)now.tv_nsec / 1e9 - started_s);
}

static void list_held(const sd_hang_process *process, sd_ended *death) {
  SD_EACH(descriptor, &process->descriptors) {
    if (descriptor->object) SD_PUSH(&death->held)->object = descriptor->object;
  }
  SD_EACH(memory, &process->memories) SD_PUSH(&death->held)->object = memory->object;
  SD_SORT(&death->held, object);
  death->held_known = process->descriptors.count > 0;
}

static void bury(sd_observer *observer, sd_hang_process *process) {
  sd_ended death = {.pid = process->pid, .parent = process->parent};
  if (process->sampler->start_ticks) death.lived_s = age_of(process->sampler->start_ticks);
  death.undated = observer->snapshot.watched_s <= observer->step_s;
  list_held(process, &death);
  memcpy(death.name, process->name, sizeof death.name);
  sd_proc_stat stat;
  death.status_known = sd_proc_read_stat(process->pid, &stat) && stat.state == 'Z' &&
                       stat.start_ticks == process->sampler->start_ticks;
  if (death.status_known) death.wait_status = stat.wait_status;
  else read_exit_status(process->sampler->pidfd, &death);
  remember_death(&observer->snapshot, &death);
  process->sampler->gone = true;
}

static bool in_other_pid_namespace(pid_t pid) {
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/ns/pid", pid);
  struct stat theirs, ours;
  return stat(path, &theirs) == 0 && stat("/proc/self/ns/pid", &ours) == 0 &&
         theirs.st_ino != ours.st_ino;
}

static void read_signals(sd_observer *observer, sd_hang_process *process) {
  const uint64_t timer_signals =
      SD_SIGNAL_BIT(SIGALRM) | SD_SIGNAL_BIT(SIGVTALRM) | SD_SIGNAL_BIT(SIGPROF);
  pid_t tid = sd_live_tid(process);
  const char *status = sd_read_task_file(observer, tid, "status");
  if (status) process->caught = sd_parse_number(status, "SigCgt:", 16);
  const char *timers =
      sd_proc_read(tid, "timers", &observer->text) ? sd_buffer_text(&observer->text) : "";
  process->has_timer = process->caught & timer_signals || *timers;
  // One that starts a thread signals a helper thread instead.
  process->sampler->timer_signals = strstr(timers, "notify: signal/pid.");
}

// Its workers have the same command line, until they run exec.
static bool is_fork_server(const sd_strings *command) {
  static const char start[] = "from multiprocessing.forkserver import main;";
  SD_EACH(word, command) {
    if (strstr(*word, start)) return true;
  }
  return false;
}

static void name_process(sd_hang_process *process, const char *kernel_name) {
  SD_AUTO_STRINGS command = {0};
  sd_proc_command(process->pid, &command);
  process->fork_server = !process->forked && is_fork_server(&command);
  SD_AUTO_FREE char *name = sd_name_process(&command, kernel_name);
  snprintf(process->name, sizeof process->name, "%s", name);
  // In the middle of an exec there is no command line yet, so it is named again at the next look.
  snprintf(process->sampler->kernel_name, sizeof process->sampler->kernel_name, "%s",
           command.count ? kernel_name : "");
}

// False if the process is gone, or its pid now names another.
static bool read_stat(sd_observer *observer, sd_hang_process *process, sd_proc_stat *stat) {
  sd_process_sampler *sampler = process->sampler;
  const char *text = sd_read_task_file(observer, process->pid, "stat");
  if (!text || !sd_proc_parse_stat(text, stat)) return false;
  if (sampler->start_ticks && sampler->start_ticks != stat->start_ticks) return false;
  sampler->start_ticks = stat->start_ticks;
  pid_t keeper = observer->job ? sd_job_keeper(observer->job) : -1;
  if (process->pid != observer->snapshot.root &&
      (stat->parent == keeper || (process->parent && process->parent != stat->parent)))
    process->adopted = true;
  process->parent = stat->parent;
  bool forked = stat->flags & PF_FORKNOEXEC;
  if (process->forked && !forked) {
    sampler->layout = (sd_libc_layout){0};
    sd_lost_threads_clear(process);
  }
  bool is_renamed = process->forked != forked || strcmp(sampler->kernel_name, stat->name) != 0;
  process->forked = forked;
  if (is_renamed) name_process(process, stat->name);
  return true;
}

void sd_observer_ignore(sd_observer *observer, const sd_pids *tids) {
  observer->ignored_threads = tids;
}

static bool is_ignored(const sd_observer *observer, pid_t tid) {
  return observer->ignored_threads && sd_pids_contain(observer->ignored_threads, tid);
}

static void add_new_threads(sd_hang_process *process) {
  SD_AUTO_PIDS tids = {0};
  sd_proc_threads(process->pid, &tids);
  // Both lists are in order of creation, so known threads are met in turn.
  size_t known = process->threads.count, next = 0;
  SD_EACH(tid, &tids) {
    size_t at = next;
    while (at < known && process->threads.items[at].tid != *tid) at++;
    if (at < known) next = at + 1;
    else if (!known || !sd_find_thread(process, *tid))
      *SD_PUSH(&process->threads) =
          (sd_thread){.tid = *tid, .sampler = sd_alloc(1, sizeof(sd_thread_sampler))};
  }
}

static void look_at_threads(sd_observer *observer, sd_hang_process *process, size_t first) {
  size_t kept = first;
  for (size_t i = first; i < process->threads.count; i++) {
    sd_thread *thread = &process->threads.items[i];
    if (!is_ignored(observer, thread->tid) && sd_look_at_thread(observer, process, thread)) {
      process->threads.items[kept++] = *thread;
    } else {
      forget_thread(thread);
      sd_thread_free(thread);
      process->sampler->ran = true;
    }
  }
  process->threads.count = kept;
}

static void list_children(sd_observer *observer, const sd_hang_process *process, sd_pids *found) {
  if (sd_is_thorough(observer) || !sd_proc_lists_children()) {
    sd_proc_children(process->pid, found);
    return;
  }
  SD_EACH(thread, &process->threads) {
    if (thread->still_s == 0) sd_proc_thread_children(process->pid, thread->tid, found);
  }
}

// With hidepid, a process that changes user or is not dumpable vanishes from /proc.
static bool keep_if_invisible(sd_observer *observer, sd_hang_process *process) {
  sd_proc_stat stat;
  bool was_invisible = process->sampler->invisible;
  process->sampler->invisible =
      !sd_proc_read_stat(process->pid, &stat) && sd_is_alive(process->pid);
  if (!process->sampler->invisible) return false;
  if (process->threads.count == 0)
    *SD_PUSH(&process->threads) =
        (sd_thread){process->pid, SD_HIDDEN, .sampler = sd_alloc(1, sizeof(sd_thread_sampler))};
  process->hidden = true;
  if (!process->name[0]) snprintf(process->name, sizeof process->name, "hidden");
  // Once may be a process that was just being reaped.
  if (was_invisible) sd_note_invisible(observer, process);
  return true;
}

// Appends its children to `found`.
static void look_at_process(sd_observer *observer, sd_hang_process *process, sd_pids *found) {
  sd_process_sampler *sampler = process->sampler;
  sampler->ran = process->threads.count == 0;
  process->age_s += observer->step_s;
  process->doomed = sampler->timer_signals || observer->snapshot.watched_s < sampler->alarm_until_s;
  sampler->spent = (sd_run_counts){0};
  look_at_threads(observer, process, 0);
  bool burns = sd_is_burning(observer, sampler->spent);
  SD_EACH(thread, &process->threads)
    burns |= thread->activity == SD_RUNNING && process->burning_s > 0;
  process->burning_s = burns ? process->burning_s + observer->step_s : 0;
  sampler->details_old |= sampler->ran;
  if (!sampler->ran && !sd_is_thorough(observer) && !observer->newly_orphaned) return;

  sd_proc_stat stat;
  bool alive = read_stat(observer, process, &stat);
  size_t known = process->threads.count;
  if (alive && (observer->pids_changed || (size_t)stat.thread_count != known)) {
    add_new_threads(process);
    look_at_threads(observer, process, known);
  }
  if (!alive || process->threads.count == 0) {
    if (!keep_if_invisible(observer, process)) bury(observer, process);
    return;
  }
  process->age_s = age_of(stat.start_ticks);
  sampler->has_reaped = stat.reaped_faults != sampler->reaped_faults;
  sampler->reaped_faults = stat.reaped_faults;
  read_signals(observer, process);
  if (observer->pids_changed) list_children(observer, process, found);
}

static bool is_buried(const sd_snapshot *snapshot, pid_t pid) {
  SD_EACH(death, &snapshot->deaths) {
    if (death->pid == pid) return !sd_is_alive(pid);
  }
  return false;
}

// `found` grows as children turn up. New processes go after the `known` ones, which are in order.
static void admit(sd_observer *observer, sd_pids *found, size_t known) {
  sd_snapshot *snapshot = &observer->snapshot;
  for (size_t i = 0; i < found->count; i++) {
    pid_t pid = found->items[i];
    sd_snapshot before = {.processes = {snapshot->processes.items, known}};
    bool met = sd_find_process(&before, pid) || pid == getpid();
    for (size_t at = known; at < snapshot->processes.count && !met; at++)
      met = snapshot->processes.items[at].pid == pid;
    if (met || is_ignored(observer, pid) || is_buried(snapshot, pid)) continue;
    sd_hang_process *process = SD_PUSH(&snapshot->processes);
    *process = (sd_hang_process){.pid = pid, .sampler = sd_alloc(1, sizeof(sd_process_sampler))};
    process->sampler->details_at_s = snapshot->watched_s;
    process->sampler->foreign_ids = in_other_pid_namespace(pid);
    process->sampler->pidfd =
        (long)snapshot->processes.count <= pidfds_max() ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
    look_at_process(observer, process, found);
  }
  SD_SORT(&snapshot->processes, pid);
}

// An outsider that started in the command's session after it, and has a parent elsewhere.
static bool is_stray(const sd_hang_process *root, const sd_hang_process *process) {
  sd_proc_stat ours, theirs, parent;
  return process->age_s <= root->age_s && sd_proc_read_stat(root->pid, &ours) &&
         sd_proc_read_stat(process->pid, &theirs) && theirs.session == ours.session &&
         sd_proc_read_stat(process->parent, &parent) && parent.session != ours.session;
}

static void mark_followed(sd_observer *observer) {
  sd_snapshot *snapshot = &observer->snapshot;
  const sd_hang_process *root = sd_find_process(snapshot, snapshot->root);
  SD_EACH(pid, &observer->to_follow) {
    sd_hang_process *followed = sd_find_process(snapshot, *pid);
    if (!root || !followed || followed == root) continue;
    followed->adopted = is_stray(root, followed);
    SD_EACH(process, &snapshot->processes) {
      if (process != root && !sd_is_ancestor(snapshot, root, process) &&
          (process == followed || sd_is_ancestor(snapshot, followed, process)))
        process->outside = !followed->adopted;
    }
  }
  observer->to_follow.count = 0;
}

static void sweep(sd_observer *observer) {
  sd_snapshot *snapshot = &observer->snapshot;
  SD_EACH(process, &snapshot->processes) {
    sd_hang_process *parent =
        process->sampler->gone ? sd_find_process(snapshot, process->parent) : NULL;
    if (parent) parent->sampler->death_seen = true;
  }
  size_t kept = 0, count = snapshot->processes.count;
  SD_EACH(process, &snapshot->processes) {
    sd_process_sampler *sampler = process->sampler;
    if (sampler->has_reaped && !sampler->death_seen)
      remember_death(snapshot, &(sd_ended){.parent = process->pid, .lived_s = observer->step_s});
    if (sampler->has_reaped) sampler->has_reaped = sampler->death_seen = false;
    if (!process->sampler->gone) {
      snapshot->processes.items[kept++] = *process;
      continue;
    }
    sd_forget_process(process);
    sd_hang_process_free(process);
  }
  snapshot->processes.count = kept;
  observer->newly_orphaned = kept < count;
}

static void note_keepers_deaths(sd_observer *observer) {
  sd_death death;
  while (sd_job_death_after(observer->job, observer->last_death_ns, &death)) {
    observer->last_death_ns = death.when_ns;
    sd_ended ended = {.pid = death.pid, .status_known = true, .wait_status = death.wait_status};
    memcpy(ended.name, death.name, sizeof death.name);
    remember_death(&observer->snapshot, &ended);
  }
}

// While the newest pid on the machine stays the same, no thread or process can have appeared.
static bool pids_changed(sd_observer *observer) {
  sd_error err;
  sd_buffer_clear(&observer->text);
  const char *last = sd_read_file("/proc/loadavg", 256, &observer->text, &err) == SD_OK
                         ? strrchr(sd_buffer_text(&observer->text), ' ')
                         : NULL;
  uint64_t before = observer->newest_pid;
  observer->newest_pid = last ? strtoull(last, NULL, 10) : 0;
  // A pid is given out a moment before its process is listed, so the look after counts too.
  bool changed = !observer->newest_pid || observer->newest_pid != before;
  bool recently = changed || observer->pids_just_changed;
  observer->pids_just_changed = changed;
  return recently;
}

void sd_look_at_tree(sd_observer *observer) {
  sd_snapshot *snapshot = &observer->snapshot;
  observer->pids_changed =
      pids_changed(observer) || sd_is_thorough(observer) || observer->to_follow.count;
  SD_AUTO_PIDS found = {0};
  SD_EACH(process, &snapshot->processes) look_at_process(observer, process, &found);
  SD_EACH(pid, &observer->to_follow) *SD_PUSH(&found) = *pid;
  if (observer->job && observer->pids_changed)
    sd_proc_children(sd_job_keeper(observer->job), &found);
  admit(observer, &found, snapshot->processes.count);
  sweep(observer);
  mark_followed(observer);
  if (observer->job) note_keepers_deaths(observer);
}
