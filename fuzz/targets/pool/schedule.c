#include "fuzz/targets/pool/schedule.h"

#include <semaphore.h>

typedef enum state { ABSENT, LOST_IN_FORK, READY, AWAITS_POST, AWAITS_CHANGE, AWAITS_EXIT } state;

typedef struct thread {
  state state;
  int posts;   // in its queue
  int awaited; // the member that it joins
  sem_t turn;
} thread;

// Only the thread whose turn it is touches these.
static thread threads[THREADS_MAX];
static sd_fuzz_input *input;

static sem_t newcomer_parked;
static _Thread_local int self = -1;

static bool can_run(const thread *candidate) {
  if (candidate->state == AWAITS_POST) return candidate->posts > 0;
  if (candidate->state == AWAITS_EXIT) return threads[candidate->awaited].state == ABSENT;
  return candidate->state == READY;
}

static __attribute__((noreturn)) void fail_as_stuck(void) {
  for (int member = 1; member < THREADS_MAX; member++)
    if (threads[member].state == LOST_IN_FORK && threads[member].posts > 0)
      _exit(EXIT_WAITS_FOR_LOST_THREADS);
  sd_fuzz_fail("no-waker", "every thread of the pool waits, and none is left to wake the others");
}

static void wait_on(sem_t *semaphore) {
  while (sem_wait(semaphore) != 0) continue;
}

static void pass_turn(state mine) {
  threads[self].state = mine;
  int runnable[THREADS_MAX];
  size_t count = 0;
  for (int member = THREADS_MAX - 1; member >= 0; member--)
    if (can_run(&threads[member])) runnable[count++] = member;
  if (count == 0) fail_as_stuck();
  int next = runnable[count > 1 ? sd_fuzz_below(input, count) : 0];
  if (next == self) return;
  SD_FUZZ_STEP("  switch to thread %d", next);
  sem_post(&threads[next].turn);
  if (mine != ABSENT) wait_on(&threads[self].turn);
}

static void await_post(int member) {
  if (self < 0) { // a new thread, which has no turn to pass yet
    self = member;
    sem_post(&newcomer_parked);
    wait_on(&threads[self].turn);
  } else {
    pass_turn(AWAITS_POST);
  }
  threads[self].posts--;
}

static void announce_change(void) {
  for (int member = 0; member < THREADS_MAX; member++)
    if (threads[member].state == AWAITS_CHANGE) threads[member].state = READY;
  pass_turn(READY);
}

static void reached(void *context, mrt_pool_point point, int member) {
  SD_FUZZ_REQUIRE(member < THREADS_MAX, "thread-growth", "the pool has a thread %d", member);
  switch (point) {
  case MRT_POOL_STARTED:
    wait_on(&newcomer_parked);
    threads[member].state = AWAITS_POST;
    threads[member].posts = 0;
    break;
  case MRT_POOL_POSTED:
    SD_FUZZ_STEP("  post to thread %d", member);
    threads[member].posts++;
    pass_turn(READY);
    break;
  case MRT_POOL_JOIN:
    SD_FUZZ_STEP("  join thread %d", member);
    threads[self].awaited = member;
    pass_turn(AWAITS_EXIT);
    break;
  case MRT_POOL_LOOK: await_post(member); break;
  case MRT_POOL_ARRIVED:
  case MRT_POOL_DONE: announce_change(); break;
  case MRT_POOL_SPIN: pass_turn(AWAITS_CHANGE); break;
  case MRT_POOL_EXIT: pass_turn(ABSENT); break;
  }
}

static void begin_alone(sd_fuzz_input *choices) {
  input = choices;
  self = 0;
  sem_init(&newcomer_parked, 0, 0);
  for (int member = 0; member < THREADS_MAX; member++) {
    threads[member].state = threads[member].state == ABSENT ? ABSENT : LOST_IN_FORK;
    sem_init(&threads[member].turn, 0, 0);
  }
  threads[0].state = READY;
}

mrt_pool_hooks schedule_start(sd_fuzz_input *choices) {
  memset(threads, 0, sizeof threads);
  begin_alone(choices);
  return (mrt_pool_hooks){.reached = reached};
}

void schedule_after_fork(sd_fuzz_input *choices) { begin_alone(choices); }

int schedule_members(void) {
  int count = 0;
  for (int member = 1; member < THREADS_MAX; member++)
    count += threads[member].state != ABSENT && threads[member].state != LOST_IN_FORK;
  return count;
}
