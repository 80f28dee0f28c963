/* A process dies while it holds a device's mutex in shared memory. The mutex is not robust, so the
 * next process waits for ever. https://github.com/tenstorrent/tt-umd/pull/693 */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noinline)) void run_on_device(pthread_mutex_t *device, int crashes) {
  if (pthread_mutex_lock(device) == EOWNERDEAD) pthread_mutex_consistent(device);
  if (crashes) raise(SIGKILL);
  pthread_mutex_unlock(device);
}

int main(int argc, char **argv) {
  pthread_mutex_t *device =
      mmap(NULL, sizeof *device, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (device == MAP_FAILED) return 1;
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  if (argc > 1 && strcmp(argv[1], "--fixed") == 0)
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(device, &attributes);
  int status = 1;
  for (int trial = 0; trial < 3; trial++) {
    pid_t child = fork();
    if (child == 0) {
      run_on_device(device, trial == 1);
      _exit(0);
    }
    waitpid(child, &status, 0);
  }
  return status != 0;
}
