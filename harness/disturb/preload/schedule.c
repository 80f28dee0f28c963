// Turns: at each synchronisation point a thread is held until every other thread of the job is
// asleep or held with a lower priority. The kernel says who is asleep, so no primitive has to be
// modelled, and a busy machine changes nothing. docs/internals/disturb.md has the reasons.
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <string.h>

#include "disturb/preload/preload.h"

enum {
  MS = 1000000,
  VISITS_IN_FULL = 32,     // of one site by one thread; later visits are turns ever more seldom
  VISITS_AT_FULL_ODDS = 2, // after these, a demotion there gets less likely
  PATIENCE_TICKS = 5,      // of CPU time, for a thread that computes
  PATIENCE_NS = 1000 * MS,
  EXPIRIES_FREE = 20, // and then one for each EXPIRY_EVERY_NS
  EXPIRY_EVERY_NS = 250 * MS,
  LOOKS_FREE = 200000, // and then one for each LOOK_EVERY_NS
  LOOK_EVERY_NS = 40000,
  SWEEP_EVERY = 64, // turns, for threads that ended while they were ignored
  PAUSES_MAX = 4,
  HALF_WAY_ODDS = 8, // of waiting for a paused thread at an ordinary turn
  DEFERRALS_MAX = 16,
  SHORT_PAUSE_NS = 25 * MS,
  LONG_PAUSE_NS = 120 * MS,
  FIRST_POLL_NS = 30000,
  LAST_POLL_NS = 2 * MS,
  PYTHON_DEPTH = 3,
};

typedef struct strategy {
  // Threads run on until they are about to take or wait for something. That loses no order of a
  // program without data races, and leaves far fewer to choose from.
  bool is_eager;
  bool redraws;           // a new random priority at every turn
  uint32_t demotion_odds; // one turn in this many; 0 for none
  bool pauses;            // at a demotion, since the rival may be in a sleep or a timed wait
} strategy;
static const strategy strategies[] = {{true, .demotion_odds = 16},
                                      {true},
                                      {true, .redraws = true},
                                      {true, .demotion_odds = 2, .pauses = true},
                                      {false, .redraws = true},
                                      {true, .demotion_odds = 4},
                                      {false, .demotion_odds = 4, .pauses = true},
                                      {true, .demotion_odds = 5, .pauses = true}};

static int64_t random_priority(uint64_t draw) { return (int64_t)(draw >> 1); }

sd_shared_thread *new_thread_slot(uint64_t name, pid_t tid) {
  sd_shared_schedule *all = &shared->schedule;
  for (uint32_t i = 0; all->on && i < SD_DISTURB_THREADS; i++) {
    sd_shared_thread *slot = &all->threads[i];
    if (atomic_exchange(&slot->used, true)) continue;
    slot->name = name;
    slot->priority = random_priority(sd_mix(sd_mix(0, all->seed), name));
    slot->pause_ns = slot->paused_until_ns = 0;
    slot->tid = tid;
    all->threads_alive++;
    for (uint32_t used = all->threads_used; used <= i;)
      atomic_compare_exchange_weak(&all->threads_used, &used, i + 1);
    return slot;
  }
  return NULL;
}

void free_thread_slot(sd_shared_thread *slot) {
  slot->held = slot->ignored = false;
  shared->schedule.threads_alive--;
  slot->used = false;
}

#define EACH_OTHER(other)                                                                          \
  for (sd_shared_thread *other = shared->schedule.threads;                                         \
       other < shared->schedule.threads + shared->schedule.threads_used; other++)                  \
    if (other->used && other != thread.slot)

typedef struct activity {
  char state; // as in /proc; X if it has ended
  long ticks;
} activity;

static activity read_activity(pid_t tid) {
  enum { FIELDS_BEFORE_TIMES = 11 };
  char digits[12] = "", *first = &digits[sizeof digits - 1], path[48], text[320] = "";
  for (; tid > 0; tid /= 10) *--first = (char)('0' + tid % 10);
  stpcpy(stpcpy(stpcpy(stpcpy(stpcpy(path, "/proc/"), first), "/task/"), first), "/stat");
  long fd = SHIM_SYSCALL(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return (activity){fd == -ENOENT || fd == -ESRCH ? 'X' : 'S'};
  SHIM_SYSCALL(SYS_read, fd, text, sizeof text - 1);
  SHIM_SYSCALL(SYS_close, fd);
  char *at = strrchr(text, ')');
  if (!at || at[2] == 'Z') return (activity){'X'};
  activity out = {at[2]};
  for (int i = 0; at && i <= FIELDS_BEFORE_TIMES; i++) at = strchr(at + 1, ' ');
  for (int i = 0; at && i < 2; i++) out.ticks += strtol(at, &at, 10);
  return out;
}

// Frees the slot of one that has ended.
static activity look_at(sd_shared_thread *other) {
  pid_t tid = other->tid;
  shared->schedule.looks++;
  activity seen = tid ? read_activity(tid) : (activity){'R'};
  if (seen.state == 'X' && atomic_compare_exchange_strong(&other->tid, &tid, 0))
    free_thread_slot(other);
  return seen;
}

// The thread that keeps this one waiting, and since when.
typedef struct obstacle {
  const sd_shared_thread *slot;
  long first_ticks;
} obstacle;

static void give_up_on(sd_shared_thread *other) {
  other->ignored = true;
  shared->schedule.expiries++;
}

static bool is_anyone_running(obstacle *last, bool is_out_of_patience) {
  EACH_OTHER(other) {
    if (other->ignored && shared->schedule.turn % SWEEP_EVERY == 0) look_at(other);
    if (!other->used || other->held || other->ignored) continue;
    activity seen = look_at(other);
    if (seen.state != 'R' && seen.state != 'D') continue;
    if (last->slot != other) *last = (obstacle){other, seen.ticks};
    if (!is_out_of_patience && seen.ticks - last->first_ticks < PATIENCE_TICKS) return true;
    give_up_on(other);
  }
  return false;
}

static bool goes_before(const sd_shared_thread *first, const sd_shared_thread *second) {
  return first->eager == second->eager ? first->priority > second->priority : first->eager;
}

static bool is_outranked(bool passes_paused, bool checks_life) {
  EACH_OTHER(other) {
    if (!other->held || !goes_before(other, thread.slot)) continue;
    if (passes_paused && now_ns() < other->paused_until_ns) continue;
    int state = checks_life ? look_at(other).state : 'S';
    if (state != 'X' && state != 'T' && state != 't') return true;
  }
  return false;
}

static void demote(sd_shared_thread *slot) {
  slot->priority = -(int64_t)++shared->schedule.demotions;
}

// A pause begins once the others are asleep, so that neither a busy machine nor their own demotions
// use it up. Threads that poll never are.
static void begin_pause(int *deferrals) {
  EACH_OTHER(other) {
    if (!other->held || *deferrals == DEFERRALS_MAX) continue;
    ++*deferrals;
    demote(thread.slot);
    return;
  }
  thread.slot->paused_until_ns = now_ns() + thread.slot->pause_ns;
}

static void hold(bool passes_paused) {
  sd_shared_schedule *all = &shared->schedule;
  sd_shared_thread *own = thread.slot;
  own->held = true;
  own->ignored = false;
  all->turn++;
  SHIM_SYSCALL(SYS_futex, &all->turn, FUTEX_WAKE, INT_MAX);
  obstacle last = {0};
  int deferrals = 0;
  int64_t start = now_ns();
  for (long poll_ns = FIRST_POLL_NS;; poll_ns = poll_ns < LAST_POLL_NS ? 2 * poll_ns : poll_ns) {
    uint32_t turn = all->turn;
    int64_t now = now_ns();
    bool is_late = now - start > PATIENCE_NS;
    bool is_next = now >= own->paused_until_ns &&
                   (is_late || !is_outranked(passes_paused, poll_ns >= LAST_POLL_NS));
    // A second look finds a thread that was woken, during the first, by one that then slept.
    if (is_next && !is_anyone_running(&last, is_late) && !is_anyone_running(&last, is_late)) {
      if (own->pause_ns && !own->paused_until_ns && !is_late) {
        begin_pause(&deferrals);
        continue;
      }
      own->held = false;
      if (atomic_compare_exchange_strong(&all->turn, &turn, turn + 1) || is_late) break;
      own->held = true;
    }
    SHIM_SYSCALL(SYS_futex, &all->turn, FUTEX_WAIT, turn, &(struct timespec){.tv_nsec = poll_ns});
  }
  own->pause_ns = own->paused_until_ns = 0;
}

// Two pauses at once would cancel out.
static bool is_another_pausing(void) {
  EACH_OTHER(other) {
    if (other->pause_ns) return true;
  }
  return false;
}

// Two threads that are about to use one object are a race, and either may win it.
static void toss_with_rival(uintptr_t object, bool wins) {
  EACH_OTHER(other) {
    if (!other->held || other->object != object) continue;
    if (wins == goes_before(other, thread.slot)) demote(wins ? other : thread.slot);
    return;
  }
}

static void change_priority(turn_kind kind, const void *object, uint64_t draw, uint32_t visit) {
  sd_shared_schedule *all = &shared->schedule;
  sd_shared_thread *own = thread.slot;
  strategy chosen = strategies[all->seed % (sizeof strategies / sizeof *strategies)];
  own->eager = chosen.is_eager && (kind == TURN_WOKEN || kind == TURN_RELEASED);
  own->object = 0;
  if (own->eager || kind == TURN_WOKEN) return;
  if (chosen.redraws) own->priority = random_priority(sd_mix(draw, 1));
  uint64_t odds = kind == TURN_REVERSED ? 1 : kind == TURN_SUSPECT ? 2 : chosen.demotion_odds;
  odds *= visit > VISITS_AT_FULL_ODDS ? visit * visit / VISITS_AT_FULL_ODDS : 1;
  if (odds && sd_mix(draw, 2) % odds == 0) {
    demote(own);
    if (chosen.pauses && !is_another_pausing() && all->pauses++ < PAUSES_MAX)
      own->pause_ns = sd_mix(draw, 3) % 2 ? SHORT_PAUSE_NS : LONG_PAUSE_NS;
  } else if (kind != TURN_RELEASED) {
    own->object = ~(uintptr_t)object;
    toss_with_rival(own->object, sd_mix(draw, 4) % 2);
  }
}

static bool is_within_budget(void) {
  const sd_shared_schedule *all = &shared->schedule;
  int64_t elapsed_ns = now_ns() - all->start_ns;
  return all->expiries < EXPIRIES_FREE + elapsed_ns / EXPIRY_EVERY_NS &&
         all->looks < LOOKS_FREE + elapsed_ns / LOOK_EVERY_NS;
}

// The same in every run: a page's offset survives randomised addresses, and so does stack depth,
// which tells apart the callers of one wrapper.
static uint64_t name_site(uintptr_t address, bool is_python) {
  enum { PAGE = 4096 };
  uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
  if (!thread.first_frame) thread.first_frame = frame;
  uint64_t site = sd_mix(0, address % PAGE);
  if (is_python && python_frames(PYTHON_DEPTH, &site, NULL)) return site;
  return sd_mix(site, thread.first_frame - frame);
}

void take_turn_at(turn_kind kind, const void *object, uintptr_t address, bool may_drop_gil) {
  if (!is_active() || !thread.slot || shared->schedule.threads_alive < 2) return;
  int saved = errno;
  thread.inside = true;
  uint64_t site = name_site(address, may_drop_gil || is_interpreter(address));
  uint16_t *visits = &thread.visits[site % SITE_COUNTERS];
  uint32_t visit = *visits < UINT16_MAX ? ++*visits : UINT16_MAX;
  uint64_t draw = sd_mix(sd_mix(sd_mix(site, shared->schedule.seed), thread.slot->name), visit);
  void *gil = NULL;
  if (visit < UINT16_MAX && draw % visit < VISITS_IN_FULL && is_within_budget()) {
    if (may_drop_gil && python_lock_is_internal()) kind = TURN_WOKEN;
    change_priority(kind, object, draw, visit);
    if (may_drop_gil) gil = python_drop_gil();
    // While a thread pauses, one race needs its rival to finish, and another to stop half-way.
    bool is_half_way = kind == TURN_SUSPECT || kind == TURN_REVERSED;
    hold(!is_half_way && sd_mix(draw, 5) % HALF_WAY_ODDS != 0);
  }
  python_take_gil(gil);
  thread.inside = false;
  errno = saved;
}
