// One thread forks a helper while another has the write end of its pipe open. The helper keeps that
// end, and is dismissed only once the pipe has been read to its end.
#include <sys/wait.h>
#include <unistd.h>

#include "race.h"

static pthread_mutex_t spawning = PTHREAD_MUTEX_INITIALIZER;

static void *compile(void *unused) {
  int output[2];
  char byte;
  if (fixed) pthread_mutex_lock(&spawning);
  if (pipe(output) != 0 || write(output[1], "x", 1) != 1) _exit(1);
  close(output[1]);
  if (fixed) pthread_mutex_unlock(&spawning);
  while (read(output[0], &byte, 1) > 0) continue;
  return NULL;
}

int main(int argc, char **argv) {
  fixed = argc > 1;
  int dismissal[2];
  if (pipe(dismissal) != 0) return 1;
  pthread_t compiler = start(compile);
  compute(2000);
  if (fixed) pthread_mutex_lock(&spawning);
  if (fork() == 0) {
    close(dismissal[1]);
    _exit(read(dismissal[0], &(char){0}, 1) != 0);
  }
  if (fixed) pthread_mutex_unlock(&spawning);
  pthread_join(compiler, NULL);
  close(dismissal[1]);
  wait(NULL);
}
