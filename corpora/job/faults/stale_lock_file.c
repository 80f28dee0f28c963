// A worker locks the cache by making a file, which stays if the worker dies. A healthy one uses
// flock.
#include <sys/file.h>

#include "job.h"

static bool fixed;

static void use_cache(int answer_fd) {
  int lock = open("cache.lock", O_CREAT | O_WRONLY | (fixed ? 0 : O_EXCL), 0600);
  if (lock < 0) perror("cache.lock");
  require(lock >= 0 && flock(lock, LOCK_EX) == 0);
  unlink("cache.lock");
  answer(answer_fd);
}

int main(int argc, char **argv) {
  fixed = argc > 1;
  require(chdir(getenv("TMPDIR")) == 0);
  require(await_answer(start_worker(use_cache, true)));
  wait(NULL);
}
