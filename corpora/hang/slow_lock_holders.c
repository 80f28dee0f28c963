/* A sleeper holds a mutex, a read lock, a stream and a file lock, each of which another thread
 * wants. */
#include "cases.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static char path[32];

STEP void *want_mutex(void *unused) {
  pthread_mutex_lock(&mutex);
  return unused;
}

STEP void *want_table(void *unused) {
  pthread_rwlock_wrlock(&table);
  return unused;
}

STEP void *want_stream(void *unused) {
  puts("done");
  return unused;
}

STEP void *want_file(void *unused) {
  flock(open(path, O_RDWR), LOCK_EX);
  return unused;
}

int main(void) {
  int fd = temporary_file(path);
  flock(fd, LOCK_EX);
  pthread_mutex_lock(&mutex);
  pthread_rwlock_rdlock(&table);
  flockfile(stdout);
  pthread_t threads[] = {start(want_mutex), start(want_table), start(want_stream),
                         start(want_file)};
  usleep(LULL_US);
  close(fd);
  pthread_mutex_unlock(&mutex);
  pthread_rwlock_unlock(&table);
  funlockfile(stdout);
  for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
}
