// Two builders count themselves off in two steps each, after many that are harmless. If the steps
// interleave, the count never reaches zero.
#include "race.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t finished = PTHREAD_COND_INITIALIZER;
static int running = 2, built;

static void count_off(int candidates) {
  for (int i = 0; i < candidates; i++) {
    compute(50);
    pthread_mutex_lock(&lock);
    built++;
    pthread_mutex_unlock(&lock);
  }
  pthread_mutex_lock(&lock);
  int left = running - 1;
  if (!fixed) pthread_mutex_unlock(&lock);
  if (!fixed) pthread_mutex_lock(&lock);
  running = left;
  pthread_cond_signal(&finished);
  pthread_mutex_unlock(&lock);
}

static void *build_few(void *unused) {
  count_off(5);
  return NULL;
}

static void *build_many(void *unused) {
  count_off(60);
  return NULL;
}

int main(int argc, char **argv) {
  fixed = argc > 1;
  start(build_few);
  start(build_many);
  pthread_mutex_lock(&lock);
  while (running) pthread_cond_wait(&finished, &lock);
  pthread_mutex_unlock(&lock);
}
