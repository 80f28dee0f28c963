#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/io.h"
#include "process/tracee.h"

typedef struct task {
  int (*work)(void *state);
  void *state;
  int error;
} task;

static void *run_task(void *argument) {
  task *t = argument;
  t->error = t->work(t->state);
  return NULL;
}

static int run_in_thread(task *t) {
  pthread_t tracer;
  if (pthread_create(&tracer, NULL, run_task, t) != 0) return EAGAIN;
  pthread_join(tracer, NULL);
  return t->error;
}

static int run_in_process(task *t, size_t result_size) {
  void *result = mmap(NULL, result_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (result == MAP_FAILED) return EAGAIN;
  pid_t tracer = fork();
  if (tracer == 0) {
    setsid();
    sd_close_other_fds(0, NULL, 0);
    run_task(t);
    memcpy(result, t->state, result_size);
    _exit(t->error);
  }
  int status = 0;
  bool finished =
      tracer > 0 && TEMP_FAILURE_RETRY(waitpid(tracer, &status, 0)) == tracer && WIFEXITED(status);
  if (finished) memcpy(t->state, result, result_size);
  munmap(result, result_size);
  return finished ? WEXITSTATUS(status) : EAGAIN;
}

int sd_run_tracer(int (*work)(void *state), void *state, size_t result_size) {
  task t = {work, state, 0};
  // No signal may suspend or interrupt a tracer while it has a thread stopped.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  int error = result_size ? run_in_process(&t, result_size) : EPERM;
  // Yama lets a process trace only its own descendants.
  if (error == EPERM) error = run_in_thread(&t);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return error;
}
