/* SIGCHLD arrives while the log's mutex is held, and its handler logs too, on the same thread.
 * https://github.com/OpenPrinting/pappl-retrofit/issues/29 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t log_mutex = PTHREAD_MUTEX_INITIALIZER;

__attribute__((noinline)) void write_log(const char *message, unsigned flush_s) {
  pthread_mutex_lock(&log_mutex);
  puts(message);
  sleep(flush_s); /* a slow disk */
  pthread_mutex_unlock(&log_mutex);
}

static void on_child_exit(int number) {
  (void)number;
  wait(NULL);
  write_log("compiler finished", 0);
}

int main(int argc, char **argv) {
  sigset_t held;
  sigemptyset(&held);
  if (argc > 1 && strcmp(argv[1], "--fixed") == 0) sigaddset(&held, SIGCHLD);
  signal(SIGCHLD, on_child_exit);
  sigprocmask(SIG_BLOCK, &held, NULL);
  if (fork() == 0) {
    sleep(1);
    _exit(0);
  }
  write_log("compiler started", 3);
  sigprocmask(SIG_UNBLOCK, &held, NULL);
  return 0;
}
