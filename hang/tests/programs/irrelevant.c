// Preloaded into a case of the corpus, it makes changes that have nothing to do with its hang.
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t never;

static void log_line(void) {
  static const char line[] = "a line for the log\n";
  if (write(STDERR_FILENO, line, sizeof line - 1) < 0) abort();
}

static void open_spare_descriptors(void) {
  int ends[2];
  if (open("/dev/null", O_RDWR) < 0 || pipe(ends) || socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
    abort();
}

// It lives long enough to be seen.
static void lose_a_child(void) {
  pid_t child = fork();
  if (child == 0) {
    usleep(100000);
    raise(SIGKILL);
  }
  waitpid(child, NULL, 0);
}

static void *stay_idle(void *unused) {
  sem_wait(&never);
  return unused;
}

static void start_idle_thread(void) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  if (sem_init(&never, 0, 0) || pthread_create(&thread, NULL, stay_idle, NULL)) abort();
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

__attribute__((constructor)) static void change(void) {
  unsetenv("LD_PRELOAD");
  log_line();
  pthread_atfork(NULL, log_line, log_line);
  open_spare_descriptors();
  start_idle_thread();
  lose_a_child();
}
