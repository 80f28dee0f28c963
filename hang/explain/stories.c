// What to say of each pattern. That the job is stuck is one claim, and why is another.
#include <math.h>

#include "hang/explain/explain.h"
#include "hang/explain/words.h"
#include "hang/judge/frames.h"
#include "hang/judge/search.h"

enum { LISTED_MAX = 8 };

typedef struct story {
  const sd_graph *graph;
  const sd_cause *cause;
  sd_finding *finding;
  const sd_thread *thread;     // of the key wait
  const char *culprit, *death; // the last is NULL without one
  const char *held;            // the culprit's end of the key edge, or ""
} story;

#define SEEN(s, ...) sd_strings_add(&(s)->finding->seen, __VA_ARGS__)
#define BECAUSE(s, ...) sd_set_text(&(s)->finding->cause.summary, __VA_ARGS__)

// Advice follows only from a cause that was seen.
static void advise(const story *s, const char *advice) {
  if (s->cause->is_seen) s->finding->advice = sd_copy_text(advice);
}

static void tell_stopped(const story *s) {
  if (s->thread->activity == SD_FROZEN) {
    BECAUSE(s, "%s is in a frozen cgroup, and the job waits for it", s->culprit);
    advise(s, "Find what froze it: a paused container, a scheduler, or a write to cgroup.freeze");
  } else if (s->thread->activity == SD_TRACED) {
    BECAUSE(s, "A debugger has stopped %s, and the job waits for it", s->culprit);
    advise(s, "Continue it in the debugger, or detach that");
  } else {
    BECAUSE(s, "%s was stopped by a signal, and the job waits for it", s->culprit);
    sd_set_text(&s->finding->advice,
                "Find what stopped it, which may be a use of the terminal from the background; "
                "`kill -CONT %d` continues it. A parent that waits with WUNTRACED learns of a stop",
                s->cause->culprit->pid);
  }
}

static void tell_lock_ring(const story *s) {
  if (s->cause->chain.count > 1) {
    BECAUSE(s, "%zu threads wait for each other in a ring, each holding what another needs",
            s->cause->chain.count);
    advise(s, "Take the locks in one order everywhere, and hold none while waiting for another "
              "thread or process");
    return;
  }
  if (sd_wanted_file_lock(s->thread))
    BECAUSE(s, "Its own process holds that lock, through %s", s->held);
  else if (s->thread->wait.target) BECAUSE(s, "It holds that lock itself");
  else BECAUSE(s, "It holds the lock for reading itself; readers are counted but not named");
  advise(s, "Look down its stack for the frame that took the lock, and release it before calling "
            "on. A callback, a destructor or a signal handler may have come in between");
}

static void list_lost_threads(const story *s) {
  const sd_hang_process *child = s->cause->culprit;
  SEEN(s, "%s was forked without exec, and left %zu thread%s behind", s->culprit, child->lost.count,
       child->lost.count == 1 ? "" : "s");
  for (size_t i = 0; i < child->lost.count && i < LISTED_MAX; i++) {
    const sd_lost_thread *lost = &child->lost.items[i];
    const char *start = lost->routine_name ? lost->routine_name : "an unknown function";
    if (lost->tid)
      SEEN(s, "lost thread %d, started in %s, lives only in an ancestor%s", lost->tid, start,
           lost->was_woken ? ", and the child has tried to wake it" : "");
    else SEEN(s, "a lost thread, started in %s, has since ended in the parent", start);
  }
}

static void tell_owner_gone(const story *s) {
  const sd_wait *wait = &s->thread->wait;
  if (sd_is_parked(wait))
    SEEN(s, "the kernel refused a priority-inheriting mutex, as it does when the owner is dead or "
            "is the caller");
  if (!wait->memory && s->cause->culprit->lost.count) {
    if (wait->target) SEEN(s, "the lock's owner is %d, no thread of this process", wait->target);
    list_lost_threads(s);
    BECAUSE(s,
            "Another thread held the lock at the moment of the fork, and the child got it locked");
    advise(s, "Start the child with exec (in Python, the spawn method), or reset the lock in the "
              "child with pthread_atfork or os.register_at_fork");
    return;
  }
  if (wait->target) SEEN(s, "the lock's owner is %d, which is gone", wait->target);
  BECAUSE(s, "The lock's owner ended without releasing it");
  advise(s, wait->memory ? "Make a mutex that processes share robust (PTHREAD_MUTEX_ROBUST)"
                         : "Unlock on every path out of the owner");
}

static void tell_inherited_lock(const story *s) {
  const sd_file_lock *lock = s->cause->key.edge->lock;
  if (lock->taker)
    SEEN(s, "the lock was taken by pid %d, which %s", lock->taker,
         lock->taker_gone ? "is gone" : "has closed its own descriptor");
  BECAUSE(s, "The lock lives on in %s, which inherited %s", s->culprit, s->held);
  advise(s, "Unlock the file explicitly, or close the descriptor in children");
}

static void tell_shared_lock_left(const story *s) {
  SEEN(s, "no live thread has passed that lock in the same function");
  BECAUSE(s, "A process that shared the lock died while holding it: %s", s->death);
  advise(s, "Do not kill a process that shares a queue or a lock with others. To replace a pool's "
            "worker, replace the pool, or give each worker a pipe of its own");
}

static void tell_file_age(const story *s) {
  const sd_retry *retry = &s->thread->retry;
  const sd_hang_process *root = sd_find_process(s->graph->snapshot, s->graph->snapshot->root);
  SEEN(s, "%s was made %.1f s ago%s, and no process of the job has it open", retry->path,
       retry->file_age_s,
       root && sd_is_older(retry->file_age_s, root) ? ", before the job began" : "");
}

static void tell_stale_marker(const story *s) {
  tell_file_age(s);
  const char *path = s->thread->retry.path;
  if (!s->death) BECAUSE(s, "%s was left behind by an earlier run", path);
  else if (s->cause->death->status_known || s->cause->is_seen)
    BECAUSE(s, "%s was left behind when %s", path, s->death);
  else
    BECAUSE(s,
            "%s was left behind by a process that ended about when it was made; one that gets "
            "SIGKILL has no chance to remove it",
            path);
  advise(s, "Remove the file. To keep this from recurring, lock it with flock, which the kernel "
            "releases when its holder dies");
}

static void tell_lost_threads(const story *s) {
  list_lost_threads(s);
  BECAUSE(s, s->thread->wait.kind == SD_WAIT_PYTHON_LOCK && !s->cause->is_seen
                 ? "A thread that was lost in the fork held this lock at that moment"
                 : "It waits for threads that were lost in a fork, which keeps only its caller");
  advise(s, "Fork before any thread starts, start the child with exec (in Python, the spawn "
            "method), or rebuild the pool in the child");
}

static void tell_held_turn(const story *s) {
  SEEN(s, "%s holds %s, and waits on something else", s->culprit, s->held);
  BECAUSE(s,
          s->cause->key.edge->to == s->cause->chain.items[0].node->home
              ? "%s keeps %s open while it waits for another turn at that server"
              : "%s is idle but keeps %s open, so the server never gets to its next client",
          s->culprit, s->held);
  advise(s, "Close the connection when the job ends: drop every remote object (saved arguments, "
            "results, errors), and close it in forked children");
}

static void list_holders(const story *s) {
  size_t listed = 0;
  SD_EACH(other, &s->cause->key.node->edges) {
    if (other->held && other->awaited == s->cause->key.edge->awaited && listed++ < LISTED_MAX)
      SEEN(s, "pid %d (%s)%s has the other end as fd %d", other->to->process->pid,
           other->to->process->name, other->to->process->adopted ? ", an orphan," : "",
           other->held->fd);
  }
}

static void tell_half_message(const story *s) {
  SEEN(s, "it has read a message's length, and waits for %zu more bytes of it",
       (size_t)s->thread->wait.size);
  list_holders(s);
  BECAUSE(s,
          "The sender died in the middle of a message, and no end-of-file comes while %s keeps "
          "the other end open",
          s->culprit);
  advise(s, "Find why the sender died; with large results, look for the out-of-memory killer. "
            "Passing them through files keeps messages whole");
}

static void tell_kept_end(const story *s, const char *how, const char *advice) {
  list_holders(s);
  BECAUSE(s, "%s keeps the other end, %s, open, so %s never comes: %s", s->culprit, s->held,
          s->cause->key.edge->writes ? "a broken pipe" : "end-of-file", how);
  advise(s, advice);
}

static const char CLOSE_AFTER_FORK[] = "Close the ends that a process does not use straight after "
                                       "each fork, and create them with O_CLOEXEC";

static void tell_kept_by_itself(const story *s) {
  tell_kept_end(s, "it has both ends, and nobody else has that one",
                "Close your own copy of the other end once the child has it");
}

static void tell_kept_by_orphan(const story *s) {
  tell_kept_end(s, "it has outlived the process that it inherited that end from",
                "Start the child in a process group of its own and kill the whole group, or have "
                "whatever outlives it close or redirect what it inherited");
}

static void tell_kept_by_server(const story *s) {
  tell_kept_end(s, "it is back to accepting, and does not watch that connection",
                "Close the server's copy of a connection once a child has taken it over");
}

static void tell_kept_with_both_ends(const story *s) {
  tell_kept_end(s, "it has closed neither end since the fork", CLOSE_AFTER_FORK);
}

static void tell_kept_by_sibling(const story *s) {
  tell_kept_end(s, "the parent has closed its own copy, but forked this one before that",
                CLOSE_AFTER_FORK);
}

static void tell_kept_by_standby(const story *s) {
  tell_kept_end(s, "it got that end by fork, and only waits for a signal", CLOSE_AFTER_FORK);
}

static void tell_full_buffer(const story *s) {
  BECAUSE(s, "The buffer is full, and %s is waiting for the writer instead of reading", s->culprit);
  advise(s, sd_library_frame(s->thread, SD_IN_QUEUE_FEEDER)
                ? "Empty the queue before its writer is joined or exits"
                : "Read before waiting, or do both at once, as Popen.communicate does");
}

static void tell_input_left_open(const story *s) {
  BECAUSE(s, "%s waits for the reader to exit, but keeps its input open as %s", s->culprit,
          s->held);
  advise(s, "Close the child's input, or tell it to stop, before waiting for it");
}

static void tell_read_ring(const story *s) {
  if (s->cause->kind == SD_LOCK_CYCLE) {
    tell_lock_ring(s);
    return;
  }
  SD_EACH(link, &s->cause->chain) {
    const sd_socket *socket =
        link->edge ? sd_socket_of(s->graph->snapshot, link->edge->awaited) : NULL;
    if (!socket || !socket->queued_at) continue;
    BECAUSE(s,
            "The server takes one client at a time, and waits for one that it has yet to accept");
    return;
  }
  BECAUSE(s, "They disagree on whose turn it is to write: a wrong length, a message left in a "
             "buffer, or input that was never closed");
}

static void tell_peers_disagree(const story *s) {
  SD_AUTO_BUFFER places = {0};
  SD_EACH(link, &s->cause->chain) {
    sd_buffer_printf(&places, "%spid %d is in ", places.size ? "; " : "", link->node->process->pid);
    sd_say_call(&places, link->node->thread);
  }
  BECAUSE(s, "Connected peers wait in different calls: %s", sd_buffer_text(&places));
  advise(s, "Have every peer make the same calls in the same order. Agree first on any count or "
            "condition that each works out for itself");
}

// Its parent waits for its exit, and shares the queue.
static bool is_worker_on_queue(const sd_hang_node *node) {
  const sd_hang_node *waiter = node->home->exit_waiter;
  if (!waiter || !sd_library_frame(node->thread, SD_IN_PROCESS_QUEUE)) return false;
  SD_EACH(edge, &node->edges) {
    if (edge->kind != SD_EDGE_SIGNAL && (edge->to == waiter->home || waiter->process->fork_server))
      return true;
  }
  return false;
}

static void tell_dead_end(const story *s) {
  const sd_ended *death = s->cause->death;
  bool ended_well = death && death->status_known && !death->wait_status;
  const sd_hang_node *key = s->cause->key.node;
  // Workers leave in good order all the time, and only their parent can have been counting on one.
  bool may_be_missed =
      death &&
      (!ended_well || (death->parent == key->process->pid && !sd_waits_on_private_futex(key)));
  if (!sd_died_badly(death) && is_worker_on_queue(key)) {
    BECAUSE(s, "It waits for more from its queue while its parent waits for it to exit: it was "
               "never told to stop");
  } else if (may_be_missed) {
    BECAUSE(s, "The process that should have answered is gone: %s", s->death);
    advise(s, sd_library_frame(s->thread, SD_IN_PROCESS_POOL)
                  ? "Find why it died. multiprocessing.Pool forgets a dead worker's task, while "
                    "concurrent.futures.ProcessPoolExecutor fails it"
                  : "Find why it died, and watch for a worker's exit while waiting for its answer");
  } else if (s->thread->wait.kind == SD_WAIT_PYTHON_LOCK) {
    BECAUSE(s, "This thread or another stuck one holds the lock, or it was never released; a "
               "Python Lock records no owner");
  }
  if (s->cause->culprit->lost.count && sd_waits_on_private_futex(s->cause->key.node))
    SEEN(s, "it was forked from a process with threads, but nothing ties those to this wait");
}

static void tell_unanswered(const story *s) {
  BECAUSE(s, "%s has dropped the request, or queued it for something that was lost", s->culprit);
}

static void tell_busy_loop(const story *s) {
  if (s->thread->activity == SD_SPINNING) {
    SEEN(s, "a whole lap of its loop changed no register and no memory");
    if (s->death) BECAUSE(s, "Whoever should have written that memory is gone: %s", s->death);
    return;
  }
  SEEN(s, "it has burnt CPU for %.1f s without output",
       fmax(s->thread->burning_s, s->cause->culprit->burning_s));
  sd_strings_add(&s->finding->inferred, "A loop whose state keeps changing cannot be told from "
                                        "work: it may be endless, or only need a longer --timeout");
}

static void tell_poller(const story *s) {
  const sd_retry *retry = &s->thread->retry;
  const sd_hang_edge *edge = s->cause->key.edge;
  if (edge && edge->to == s->cause->key.node->home) {
    BECAUSE(s, "Its own process holds %s", s->held);
    advise(s, "Release the lock before taking it again");
  } else if (edge) {
    BECAUSE(s, "%s holds %s, and does not let go", s->culprit, s->held);
    advise(s, "See in the holder's stack why it keeps the lock");
  } else if (retry->kind == SD_RETRY_LOCK) {
    BECAUSE(s, "A process outside the job holds the lock on %s; /proc/locks names it", retry->path);
  } else if (retry->kind == SD_RETRY_CREATE || retry->kind == SD_RETRY_PRESENT) {
    tell_file_age(s);
    BECAUSE(s, "%s is a marker that whoever made it has failed to remove", retry->path);
  } else if (retry->kind == SD_RETRY_ABSENT) {
    BECAUSE(s, "Whoever should create %s has ended, or is stuck too", retry->path);
  }
}

static void tell_device_wait(const story *s) {
  sd_tell_device_wait(s->graph, s->cause, s->finding);
}
static void tell_callback_ring(const story *s) { sd_tell_callback_ring(s->cause, s->finding); }

static void tell_nothing(const story *s) {
  sd_strings_add(&s->finding->inferred, "It may be idle, waiting for something outside its process "
                                        "tree, or only need a longer --timeout");
}

static const char *who_could_end_it(const sd_cause *cause) {
  unsigned wakes = cause->chain.items[0].node->wakes;
  if (cause->kind == SD_TIMED_OUT || cause->key.node->thread->activity == SD_RUNNING) return NULL;
  if (cause->kind == SD_DEVICE_WAIT) return NULL;
  if (cause->key.node->thread->retry.kind || cause->pattern == SD_PATTERN_POLLER)
    return "It may yet succeed, or give up";
  if (wakes & SD_WAKE_DEVICE) return "The device might yet end the wait";
  if (wakes & SD_WAKE_WORK) return "A thread that is at work might yet end the wait";
  if (wakes & (SD_WAKE_OUTSIDE | SD_WAKE_UNSEEN))
    return "Something that we cannot see might yet end the wait";
  if (wakes & SD_WAKE_SLEEP) return "A thread that is asleep might yet end the wait";
  if (wakes & SD_WAKE_TIMERS && cause->certainty != SD_SUSPECTED)
    return "Only a message from an ancestor could get another thread to end the wait";
  if (wakes & SD_WAKE_TIMEOUT) return "A timeout might yet end the wait";
  if (wakes & (SD_WAKE_HEARTBEAT | SD_WAKE_PING))
    return "A thread that wakes on a timer might yet end the wait";
  if (wakes & SD_WAKE_STRANGER) return "A process outside the tree might yet end the wait";
  if (wakes & SD_WAKE_DRIVER)
    return "The idle threads of CUDA's driver were set aside, though a host callback on one of "
           "them could end the wait";
  if (wakes & SD_WAKE_CLIENT)
    return "Only a new connection or a signal from outside could end the wait";
  if (wakes) return "Only a signal from outside could end the wait";
  return cause->supervisor ? "Nothing can end the wait, short of killing the process"
                           : "No thread, timer or peer can end the wait";
}

static void add_common_evidence(const story *s) {
  const sd_cause *cause = s->cause;
  const char *claim = s->finding->cause.summary;
  sd_tell_launches(cause, s->finding);
  if (s->death && (cause->death->wait_status || (claim && strstr(claim, s->death))))
    SEEN(s, "%s%s", s->death, cause->death_held_it ? ", and had a hold on what is awaited" : "");
  if (cause->quiet_s >= 0.1 && cause->kind != SD_TIMED_OUT)
    SEEN(s, "no progress for %.1f s", cause->quiet_s);
  if (who_could_end_it(cause)) sd_strings_add(&s->finding->inferred, "%s", who_could_end_it(cause));
  if (!cause->supervisor || cause->kind == SD_TIMED_OUT) return;
  const sd_hang_process *ancestor = cause->supervisor->process;
  sd_strings_add(&s->finding->inferred, "Its ancestor, pid %d (%s), %s, and may time it out",
                 ancestor->pid, ancestor->name,
                 cause->has_deadline ? "is waiting for a deadline" : "is still able to act");
}

// The user's line that is nearest to the key wait: its own, else one of those who wait with it.
static const sd_frame *users_line(const sd_cause *cause) {
  const sd_frame *line = sd_stack_user_frame(&cause->key.node->thread->stack);
  SD_EACH(link, &cause->chain) {
    if (!line) line = sd_stack_user_frame(&link->node->thread->stack);
  }
  for (size_t i = cause->lead_in.count; i-- > 0 && !line;)
    line = sd_stack_user_frame(&cause->lead_in.items[i].node->thread->stack);
  return line;
}

static void summarize(const sd_graph *graph, const sd_cause *cause, sd_finding *finding) {
  const sd_snapshot *snapshot = graph->snapshot;
  const sd_frame *line = users_line(cause);
  SD_AUTO_FREE char *place = sd_frame_describe(line);
  SD_AUTO_BUFFER text = {0};
  if (cause->kind == SD_TIMED_OUT)
    sd_buffer_printf(&text, "Not finished after %.1f s", graph->elapsed_s);
  else sd_buffer_printf(&text, cause->certainty == SD_SUSPECTED ? "No progress" : "Stuck");
  sd_buffer_printf(&text, "%s%s: ", line ? " in " : "", line ? place : "");
  sd_say_thread(&text, cause->key.node);
  sd_buffer_printf(&text, " ");
  sd_say_wait(&text, snapshot, cause->key);
  sd_say_waker(&text, snapshot, cause->key);
  finding->summary = sd_format("%s%s.", sd_buffer_text(&text),
                               cause->kind == SD_TIMED_OUT ? ", and no cause was found" : "");
}

void sd_tell_story(const sd_graph *graph, const sd_cause *cause, sd_finding *finding) {
  static void (*const tellers[])(const story *) = {
      [SD_PATTERN_STOPPED] = tell_stopped,
      [SD_PATTERN_LOCK_RING] = tell_lock_ring,
      [SD_PATTERN_OWNER_GONE] = tell_owner_gone,
      [SD_PATTERN_INHERITED_LOCK] = tell_inherited_lock,
      [SD_PATTERN_SHARED_LOCK_LEFT] = tell_shared_lock_left,
      [SD_PATTERN_STALE_MARKER] = tell_stale_marker,
      [SD_PATTERN_LOST_THREADS] = tell_lost_threads,
      [SD_PATTERN_HELD_TURN] = tell_held_turn,
      [SD_PATTERN_HALF_MESSAGE] = tell_half_message,
      [SD_PATTERN_KEPT_BY_ITSELF] = tell_kept_by_itself,
      [SD_PATTERN_KEPT_BY_ORPHAN] = tell_kept_by_orphan,
      [SD_PATTERN_KEPT_BY_SERVER] = tell_kept_by_server,
      [SD_PATTERN_KEPT_WITH_BOTH_ENDS] = tell_kept_with_both_ends,
      [SD_PATTERN_KEPT_BY_SIBLING] = tell_kept_by_sibling,
      [SD_PATTERN_KEPT_BY_STANDBY] = tell_kept_by_standby,
      [SD_PATTERN_FULL_BUFFER] = tell_full_buffer,
      [SD_PATTERN_INPUT_LEFT_OPEN] = tell_input_left_open,
      [SD_PATTERN_READ_RING] = tell_read_ring,
      [SD_PATTERN_PEERS_DISAGREE] = tell_peers_disagree,
      [SD_PATTERN_DEAD_END] = tell_dead_end,
      [SD_PATTERN_UNANSWERED] = tell_unanswered,
      [SD_PATTERN_BUSY_LOOP] = tell_busy_loop,
      [SD_PATTERN_POLLER] = tell_poller,
      [SD_PATTERN_DEVICE_WAIT] = tell_device_wait,
      [SD_PATTERN_CALLBACK_RING] = tell_callback_ring,
      [SD_PATTERN_NONE] = tell_nothing};
  SD_AUTO_BUFFER culprit = {0};
  SD_AUTO_BUFFER death = {0};
  SD_AUTO_BUFFER held = {0};
  sd_say_process(&culprit, cause->culprit);
  if (cause->death) sd_say_death(&death, cause->death);
  if (cause->key.edge && cause->key.edge->held)
    sd_say_descriptor(&held, graph->snapshot, cause->key.edge->held);
  story s = {graph,
             cause,
             finding,
             cause->key.node->thread,
             sd_buffer_text(&culprit),
             cause->death ? sd_buffer_text(&death) : NULL,
             sd_buffer_text(&held)};
  summarize(graph, cause, finding);
  tellers[cause->pattern](&s);
  finding->cause.seen = cause->is_seen && finding->cause.summary;
  add_common_evidence(&s);
}
