// A reader takes its lock a second time, and a writer, which has precedence, gets in between.
#define _GNU_SOURCE
#include "race.h"

static pthread_rwlock_t registry = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void *add_function(void *unused) {
  compute(2000);
  pthread_rwlock_wrlock(&registry);
  pthread_rwlock_unlock(&registry);
  return NULL;
}

int main(int argc, char **argv) {
  fixed = argc > 1;
  pthread_t writer = start(add_function);
  pthread_rwlock_rdlock(&registry);
  if (!fixed) pthread_rwlock_rdlock(&registry);
  if (!fixed) pthread_rwlock_unlock(&registry);
  pthread_rwlock_unlock(&registry);
  pthread_join(writer, NULL);
}
