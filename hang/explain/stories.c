// What to say about each kind of hang. What was seen is kept apart from what is inferred.
#include <math.h>

#include "hang/explain/explain.h"
#include "hang/explain/words.h"

enum { LOST_SHOWN = 8 };

typedef struct story {
  const sd_snapshot *snapshot;
  const sd_cause *cause;
  sd_finding *finding;
  const sd_thread *thread; // of the key
  const char *who, *wait, *culprit;
} story;

static void infer(const story *s, const char *inference, const char *advice) {
  sd_strings_add(&s->finding->inferred, "%s", inference);
  s->finding->advice = sd_copy_text(advice);
}

static void tell_stopped_peer(const story *s) {
  sd_set_text(&s->finding->summary, "%s is stopped, and the job waits for it", s->culprit);
  infer(s,
        "It was sent a stop signal, or used the terminal from the background, and nobody is left "
        "to continue it",
        NULL);
  sd_set_text(&s->finding->advice,
              "Find what stopped it; `kill -CONT %d` continues it. A parent that waits with "
              "WUNTRACED learns of a stop",
              s->cause->culprit->pid);
}

static void list_lost_threads(const story *s) {
  const sd_hang_process *child = s->cause->culprit;
  sd_strings_add(&s->finding->seen, "%s was forked without exec, and left %zu thread%s behind",
                 s->culprit, child->lost.count, child->lost.count == 1 ? "" : "s");
  for (size_t i = 0; i < child->lost.count && i < LOST_SHOWN; i++) {
    const sd_lost_thread *lost = &child->lost.items[i];
    const char *start = lost->routine_name ? lost->routine_name : "an unknown function";
    if (lost->tid)
      sd_strings_add(&s->finding->seen, "lost thread %d, started in %s, lives only in an ancestor",
                     lost->tid, start);
    else
      sd_strings_add(&s->finding->seen,
                     "a lost thread, started in %s, has since ended in the parent", start);
  }
}

static void tell_orphaned_lock(const story *s) {
  const sd_hang_edge *edge = s->cause->key.edge;
  pid_t owner = edge && edge->lock ? edge->lock->taker : s->thread->wait.target;
  bool by_fork = !edge && !s->thread->wait.memory && s->cause->culprit->lost.count;
  bool owner_lives = edge && edge->lock && owner && !edge->lock->taker_gone;
  const char *fate = owner_lives ? "has closed it" : "has ended";
  sd_set_text(&s->finding->summary, "%s %s, whose owner %s", s->who, s->wait,
              by_fork ? "was left behind by a fork" : fate);
  if (sd_is_parked(&s->thread->wait))
    sd_strings_add(&s->finding->seen, "the kernel refused a priority-inheriting mutex, as it does "
                                      "when the owner is dead or is the caller");
  if (owner && !owner_lives)
    sd_strings_add(&s->finding->seen, "the lock's owner is %d, which is %s", owner,
                   by_fork ? "no thread of this process" : "gone");
  if (edge) {
    sd_strings_add(&s->finding->seen, "%s still has the descriptor through which it was taken",
                   s->culprit);
    infer(s, "The lock lives on in an inherited copy of its descriptor",
          "Unlock the file explicitly, or close the descriptor in children");
  } else if (by_fork) {
    list_lost_threads(s);
    infer(s, "Another thread held the lock at the moment of the fork, and the child got it locked",
          "Start the child with exec (in Python, the spawn method), or reset the lock in the child "
          "with pthread_atfork or os.register_at_fork");
  } else {
    infer(s, "The owner left, was cancelled or was killed without unlocking",
          "Unlock on every path out of the owner. A mutex shared between processes should be "
          "robust (PTHREAD_MUTEX_ROBUST)");
  }
}

static void tell_lock_cycle(const story *s) {
  size_t count = s->cause->chain.count;
  if (count == 1) {
    bool named = s->thread->wait.target || s->thread->wait.kind == SD_WAIT_FILE_LOCK;
    sd_set_text(&s->finding->summary, "%s %s that %s", s->who, s->wait,
                named ? "it holds itself" : "no other thread can release");
    infer(
        s,
        named
            ? "It came back to the lock while holding it: through a callback, a destructor, a "
              "signal handler or a missed unlock"
            : "Readers are counted but not named: most likely it holds the lock for reading itself",
        "Look down its stack for the frame that took the lock, and release it before calling on");
    return;
  }
  sd_set_text(&s->finding->summary,
              "%zu threads wait for each other in a ring of locks, among them %s", count, s->who);
  infer(s, "Each holds what the one before it needs, and will not let go while it waits",
        "Take the locks in one order everywhere, and hold none while joining or waiting for "
        "another thread");
}

static void tell_lost_threads(const story *s) {
  sd_set_text(&s->finding->summary, "%s %s, but the threads that it needs were lost in a fork",
              s->who, s->wait);
  list_lost_threads(s);
  infer(s, "The child inherited a thread pool or a lock, but only the thread that called fork",
        "Fork before any thread starts, start the child with exec (in Python, the spawn method), "
        "or rebuild the pool in the child");
}

static void tell_held_open(const story *s) {
  const sd_hang_edge *edge = s->cause->key.edge;
  bool for_turn = s->cause->chain.items[0].node != s->cause->key.node;
  SD_AUTO_BUFFER held = {0};
  sd_say_descriptor(&held, s->snapshot, edge->held);
  if (for_turn) {
    sd_set_text(&s->finding->summary,
                edge->to == s->cause->chain.items[0].node->home
                    ? "%s keeps %s open while it waits for another turn at that server"
                    : "%s is idle but keeps %s open, so the server never gets to its next client",
                s->culprit, sd_buffer_text(&held));
    sd_strings_add(&s->finding->seen, "%s holds %s, and waits on something else", s->culprit,
                   sd_buffer_text(&held));
    infer(s,
          "It has finished with that session, but a leftover reference or an inherited descriptor "
          "keeps the connection open",
          "Close the connection when the job ends: drop every remote object (saved arguments, "
          "results, errors), and close it in forked children");
    return;
  }
  sd_set_text(&s->finding->summary, "%s keeps the other end of %s open, so %s never sees it close",
              s->culprit, sd_buffer_text(&held),
              edge->to == s->cause->key.node->home ? "it" : s->who);
  SD_EACH(other, &s->cause->key.node->edges) {
    if (other->awaited == edge->awaited && s->finding->seen.count < LOST_SHOWN)
      sd_strings_add(&s->finding->seen, "pid %d (%s)%s has that end as fd %d",
                     other->to->process->pid, other->to->process->name,
                     other->to->process->adopted ? ", an orphan," : "", other->held->fd);
  }
  infer(s,
        "Whoever was meant to use that end has finished or died; the copies that remain were only "
        "inherited or forgotten",
        "Close the ends that a process does not use straight after each fork, and create them with "
        "O_CLOEXEC");
}

static void tell_no_waker(const story *s) {
  if (s->cause->key.edge) {
    sd_set_text(&s->finding->summary,
                "%s waits for an answer that %s, which is idle, will never give", s->who,
                s->culprit);
    infer(s,
          "The server dropped the request, or queued it for something that was lost, such as a "
          "lease that was never used or returned",
          "Let leases and queued requests expire in the server, and give the request a deadline");
    return;
  }
  sd_set_text(&s->finding->summary, "%s %s, and nothing left alive will end that wait", s->who,
              s->wait);
  if (s->thread->wait.kind == SD_WAIT_PYTHON_LOCK)
    infer(s,
          "A Python Lock records no owner: one of the stuck threads holds it, or it was never "
          "released",
          "Compare the stacks for locks taken twice or in opposite orders, and take locks with "
          "`with`");
  else if (s->cause->death)
    infer(s, "If that process had the task, its result will never come",
          "Fail a worker's tasks when it dies, as concurrent.futures.ProcessPoolExecutor does and "
          "multiprocessing.Pool does not");
  else
    infer(s, "The wake-up came before the wait, or whoever should give it has left or is stuck too",
          "Wait in a loop on a predicate that is changed under the same lock, and signal on every "
          "path out, errors included");
}

static void tell_ipc_cycle(const story *s) {
  const sd_hang_edge *edge = s->cause->key.edge;
  if (edge && edge->writes) {
    sd_set_text(&s->finding->summary, "%s %s, while %s waits instead of reading", s->who, s->wait,
                s->culprit);
    infer(s, "The buffer is full, and its reader is waiting for the writer to finish",
          "Read before waiting, or do both at once, as Popen.communicate does");
    return;
  }
  sd_set_text(&s->finding->summary, "%s %s, in a ring where each waits for the next", s->who,
              s->wait);
  infer(s,
        "They disagree on whose turn it is: a wrong length, a message left in a buffer, or input "
        "that was never closed",
        "Flush after writing, close input that is finished, and compare the bytes sent with those "
        "expected");
}

static void tell_spin(const story *s) {
  if (s->thread->activity == SD_BLOCKED) {
    sd_set_text(&s->finding->summary, "%s has polled for %.1f s without progress", s->who,
                s->thread->same_s);
    infer(s, "What it checks between its sleeps may never come true",
          "Give the loop a deadline, and check who should end it");
    return;
  }
  bool fixed = s->thread->activity == SD_SPINNING;
  sd_set_text(&s->finding->summary,
              fixed ? "%s has spun for %.1f s on memory that nobody is about to write"
                    : "%s has burnt CPU for %.1f s without output",
              s->who,
              fixed ? s->thread->burning_s
                    : fmax(s->thread->burning_s, s->cause->culprit->burning_s));
  if (fixed)
    infer(s, "The value that it waits for was missed, or its writer has left",
          "Check the loop's condition, and who should make it true");
  else
    infer(s,
          "A loop whose state keeps changing cannot be told from work: it may be endless, or only "
          "slow",
          "Check that the loop on its stack can end; if it is real work, raise --timeout");
}

static void tell_timeout(const story *s) {
  sd_set_text(&s->finding->summary, "Not finished after %.1f s, and no cause of a hang was found",
              s->snapshot->watched_s);
  infer(s, "It may be slow, idle, or waiting for something outside its process tree",
        "Read the stacks; if it is only slow, raise --timeout");
}

static const char *doubt(const sd_cause *cause) {
  unsigned hope = cause->chain.items[0].node->wakes;
  if (cause->kind == SD_TIMED_OUT || hope & (SD_WAKE_WORK | SD_WAKE_SLEEP)) return NULL;
  if (hope & SD_WAKE_TIMEOUT) return "A timeout might yet end the wait";
  if (hope & SD_WAKE_HEARTBEAT) return "A thread that wakes on a timer might yet end the wait";
  if (hope & SD_WAKE_STRANGER) return "A process outside the tree might yet end the wait";
  if (hope & SD_WAKE_CLIENT)
    return "Only a new connection or a signal from outside could end the wait";
  return hope ? "Only a signal from outside could end the wait"
              : "No thread, timer or peer can end the wait";
}

static void add_common_evidence(const story *s) {
  if (s->thread->activity == SD_SPINNING)
    sd_strings_add(&s->finding->seen, "a whole lap of its loop changed no register and no memory");
  if (s->cause->death) {
    SD_AUTO_BUFFER death = {0};
    sd_say_death(&death, s->cause->death);
    sd_strings_add(&s->finding->seen, "%s", sd_buffer_text(&death));
  }
  if (s->cause->quiet_s >= 0.1 && s->cause->kind != SD_TIMED_OUT)
    sd_strings_add(&s->finding->seen, "no progress for %.1f s", s->cause->quiet_s);
  if (doubt(s->cause)) sd_strings_add(&s->finding->inferred, "%s", doubt(s->cause));
}

void sd_tell_story(const sd_snapshot *snapshot, const sd_cause *cause, sd_finding *finding) {
  static void (*const tellers[])(const story *) = {
      [SD_STOPPED_PEER] = tell_stopped_peer, [SD_ORPHANED_LOCK] = tell_orphaned_lock,
      [SD_LOCK_CYCLE] = tell_lock_cycle,     [SD_FORK_LOST_THREADS] = tell_lost_threads,
      [SD_HELD_OPEN] = tell_held_open,       [SD_NO_WAKER] = tell_no_waker,
      [SD_IPC_CYCLE] = tell_ipc_cycle,       [SD_SPIN] = tell_spin,
      [SD_TIMED_OUT] = tell_timeout};
  SD_AUTO_BUFFER who = {0};
  SD_AUTO_BUFFER wait = {0};
  SD_AUTO_BUFFER culprit = {0};
  sd_say_thread(&who, cause->key.node);
  sd_say_wait(&wait, snapshot, cause->key);
  sd_say_process(&culprit, cause->culprit);
  story s = {snapshot,
             cause,
             finding,
             cause->key.node->thread,
             sd_buffer_text(&who),
             sd_buffer_text(&wait),
             sd_buffer_text(&culprit)};
  tellers[cause->kind](&s);
  add_common_evidence(&s);
  SD_AUTO_FREE char *summary = SD_MOVE(finding->summary);
  finding->summary = sd_format("%s.", summary);
}
