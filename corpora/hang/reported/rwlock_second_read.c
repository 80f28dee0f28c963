/* A reader takes a writer-preferring rwlock a second time, after a writer has queued behind its
 * first hold. https://github.com/jubatus/jubatus_core/pull/200 */
#define _GNU_SOURCE
#include <pthread.h>
#include <string.h>
#include <unistd.h>

static pthread_rwlock_t model_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static int rows = 1;

__attribute__((noinline)) void *update_model(void *arg) {
  pthread_rwlock_wrlock(&model_lock);
  rows++;
  pthread_rwlock_unlock(&model_lock);
  return arg;
}

__attribute__((noinline)) int count_rows(void) {
  pthread_rwlock_rdlock(&model_lock);
  int count = rows;
  pthread_rwlock_unlock(&model_lock);
  return count;
}

int main(int argc, char **argv) {
  int fixed = argc > 1 && strcmp(argv[1], "--fixed") == 0;
  pthread_t writer;
  pthread_rwlock_rdlock(&model_lock);
  pthread_create(&writer, NULL, update_model, NULL);
  sleep(fixed ? 4 : 2); /* a long query */
  int count = fixed ? rows : count_rows();
  pthread_rwlock_unlock(&model_lock);
  pthread_join(writer, NULL);
  return count != 1;
}
