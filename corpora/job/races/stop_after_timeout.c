// A worker that has waited 10 ms for a task retires. It gives up the lock before it says so, and a
// task that is submitted in between is never run. Usually the task comes long before that.
#include "race.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static bool has_task, is_done, has_worker = true;

static void *work(void *unused) {
  struct timespec end;
  clock_gettime(CLOCK_REALTIME, &end);
  end.tv_nsec += 10000000;
  end.tv_sec += end.tv_nsec / 1000000000;
  end.tv_nsec %= 1000000000;
  pthread_mutex_lock(&lock);
  while (!has_task && pthread_cond_timedwait(&changed, &lock, &end) == 0) continue;
  is_done = has_task;
  if (!fixed) pthread_mutex_unlock(&lock);
  if (!fixed) pthread_mutex_lock(&lock);
  has_worker = false;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&lock);
  return NULL;
}

int main(int argc, char **argv) {
  fixed = argc > 1;
  start(work);
  pthread_mutex_lock(&lock);
  has_task = true;
  if (!has_worker) start(work);
  pthread_cond_broadcast(&changed);
  while (!is_done) pthread_cond_wait(&changed, &lock);
  pthread_mutex_unlock(&lock);
}
