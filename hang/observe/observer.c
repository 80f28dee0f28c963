// One look, step by step.
#include <math.h>
#include <signal.h>

#include "base/sorted.h"
#include "hang/observe/sampler.h"
#include "process/sockets.h"

// A longer gap means that we were suspended, most likely together with the job.
static const double STEP_MAX_S = 3;
// How old the descriptors of a process that keeps running may get.
static const double DETAILS_AGE_S = 1;

static sd_observer *observer_new(pid_t root, const sd_job *job) {
  sd_observer *observer = sd_alloc(1, sizeof *observer);
  observer->snapshot.root = root;
  observer->job = job;
  observer->stacks_deadline = SD_NO_DEADLINE;
  observer->last_look_ns = sd_now_ns();
  observer->sockets_at_s = observer->outsiders_at_s = -INFINITY;
  sd_note_own_descriptors(observer);
  return observer;
}

sd_observer *sd_observer_of_job(const sd_job *job) { return observer_new(sd_job_pid(job), job); }

sd_observer *sd_observer_of_pid(pid_t pid) {
  sd_observer *observer = observer_new(pid, NULL);
  *SD_PUSH(&observer->to_follow) = pid;
  return observer;
}

void sd_observer_free(sd_observer *observer) {
  if (!observer) return;
  SD_EACH(process, &observer->snapshot.processes) sd_forget_process(process);
  sd_snapshot_free(&observer->snapshot);
  sd_unwinders_free(observer);
  sd_buffer_free(&observer->text);
  sd_pids_free(&observer->to_follow);
  free(observer->own.items);
  free(observer->outside.items);
  sd_strings_free(&observer->invisible);
  free(observer);
}

void sd_observer_hurry(sd_observer *observer, sd_deadline deadline) {
  observer->stacks_deadline = deadline;
}

const sd_strings *sd_observer_invisible(const sd_observer *observer) {
  return &observer->invisible;
}

static bool anyone_waits_for(const sd_snapshot *snapshot, sd_wait_kind kind) {
  SD_EACH(process, &snapshot->processes) {
    SD_EACH(thread, &process->threads) {
      if (sd_waits_for(thread, kind)) return true;
    }
  }
  return false;
}

static bool waits_on_socket(const sd_hang_process *process) {
  SD_EACH(thread, &process->threads) {
    SD_EACH(awaited, &thread->wait.fds) {
      const sd_descriptor *descriptor = sd_find_descriptor(process, awaited->fd);
      if (descriptor && descriptor->kind == SD_FD_SOCKET) return true;
    }
  }
  return false;
}

static bool has_socket(const sd_hang_process *process) {
  SD_EACH(descriptor, &process->descriptors) {
    if (descriptor->kind == SD_FD_SOCKET) return true;
  }
  return false;
}

static bool is_dormant(const sd_hang_process *process) {
  SD_EACH(thread, &process->threads) {
    if (thread->activity == SD_RUNNING || thread->burning_s > 0) return false;
  }
  return true;
}

static void place_futexes(sd_hang_process *process) {
  SD_EACH(thread, &process->threads) {
    if (!sd_is_futex_wait(thread->wait.kind) || !thread->sampler->shared_futex) continue;
    thread->wait.memory = 0;
    SD_EACH(range, &process->sampler->shared) {
      if (range->start <= thread->wait.address && thread->wait.address < range->end)
        thread->wait.memory = range->object;
    }
    // No thread descriptor is shared: this is a counter that happens to equal a thread's id.
    if (thread->wait.memory && thread->wait.kind == SD_WAIT_JOIN) {
      thread->wait.kind = SD_WAIT_FUTEX;
      thread->wait.target = 0;
    }
  }
}

static void read_maps(sd_hang_process *process) {
  bool was_python = process->sampler->python;
  sd_read_maps(process);
  // Some of what were taken for semaphores may be RLocks.
  SD_EACH(thread, &process->threads) {
    if (process->sampler->python && !was_python && sd_waits_for(thread, SD_WAIT_SEMAPHORE))
      sd_decode_futex(process, thread);
  }
}

// What a process held must be known before it dies, but one that lives for a moment is left alone.
static bool is_new_but_lasting(const sd_observer *observer, const sd_hang_process *process) {
  return !process->sampler->details_read &&
         observer->snapshot.watched_s > process->sampler->details_at_s;
}

// Says whether any were read.
static bool read_details(sd_observer *observer) {
  sd_snapshot *snapshot = &observer->snapshot;
  bool with_locks = anyone_waits_for(snapshot, SD_WAIT_FILE_LOCK), any = false;
  SD_EACH(process, &snapshot->processes) {
    sd_process_sampler *sampler = process->sampler;
    bool due = snapshot->watched_s - sampler->details_at_s >= DETAILS_AGE_S ||
               (observer->newly_settled && !sampler->ran) || is_new_but_lasting(observer, process);
    // Locks are read only once somebody waits for one, so a sleeping holder is read again then.
    bool old = sampler->details_old || (with_locks && observer->newly_settled);
    // A process that has not run keeps its descriptors, but others may be on their way to it.
    bool may_differ = sampler->details_old || with_locks || process->hidden || has_socket(process);
    if (sd_is_thorough(observer) ? may_differ : old && due) {
      sampler->details_read = true;
      if (sampler->details_old) read_maps(process);
      sd_read_descriptors(observer, process, with_locks);
      sampler->details_old = sampler->ran;
      sampler->details_at_s = snapshot->watched_s;
      any = true;
    }
    place_futexes(process);
    // Every Python process catches it, whether or not anyone means to send it.
    if (sampler->python) process->caught &= ~SD_SIGNAL_BIT(SIGINT);
  }
  SD_EACH(process, &snapshot->processes) {
    // A child that had yet to run showed none.
    bool again = sd_is_thorough(observer) && process->lost.count == 0;
    if ((!process->sampler->lost_read || again) && process->sampler->maps.size)
      sd_find_lost(snapshot, process);
    if (sd_is_thorough(observer)) sd_find_woken_lost(snapshot, process);
  }
  return any;
}

static void keep_held_sockets(sd_snapshot *snapshot) {
  SD_LIST(struct { uint64_t inode; }) held = {0};
  SD_EACH(process, &snapshot->processes) {
    SD_EACH(descriptor, &process->descriptors) {
      if (descriptor->kind == SD_FD_SOCKET) SD_PUSH(&held)->inode = descriptor->object;
    }
  }
  SD_SORT(&held, inode);
  size_t kept = 0;
  SD_EACH(socket, &snapshot->sockets) {
    if (SD_FIND(&held, inode, socket->inode) || SD_FIND(&held, inode, socket->peer))
      snapshot->sockets.items[kept++] = *socket;
  }
  snapshot->sockets.count = kept;
  free(held.items);
}

static void read_sockets(sd_observer *observer, bool details_changed) {
  sd_snapshot *snapshot = &observer->snapshot;
  bool wanted = sd_is_thorough(observer);
  SD_EACH(process, &snapshot->processes) wanted |= is_dormant(process) && waits_on_socket(process);
  // Queues drain without anyone running, so a quiet tree is read again too, but seldom.
  double age_s = snapshot->watched_s - observer->sockets_at_s;
  if (!wanted || !(details_changed || age_s >= 2 * DETAILS_AGE_S)) return;
  observer->sock_diag_error = sd_read_sockets(&snapshot->sockets);
  keep_held_sockets(snapshot);
  observer->sockets_at_s = snapshot->watched_s;
}

const sd_snapshot *sd_observer_look(sd_observer *observer, sd_look look) {
  sd_snapshot *snapshot = &observer->snapshot;
  observer->look = look;
  observer->step_s = fmin(sd_seconds_since(observer->last_look_ns), STEP_MAX_S);
  observer->last_look_ns = sd_now_ns();
  observer->newly_settled = false;
  snapshot->watched_s += observer->step_s;
  SD_EACH(death, &snapshot->deaths) death->ago_s += observer->step_s;

  sd_look_at_tree(observer);
  bool details_changed = read_details(observer);
  read_sockets(observer, details_changed);
  sd_find_outsiders(observer);
  sd_mark_outside_ends(observer);
  sd_look_for_spinners(observer);
  sd_ask_for_socket_timeouts(observer);
  sd_list_blind_spots(observer);
  return snapshot;
}
