/* A builder that compiles each candidate in a child process. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define TRIALS 60
#define NOINLINE __attribute__((noinline))
#define CHECK(ok)                                                                                  \
  do {                                                                                             \
    if (!(ok)) {                                                                                   \
      fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #ok);                             \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

static void trial_done(int trial) {
  printf("trial %d done\n", trial);
  fflush(stdout);
}

static void sleep_ms(long ms) {
  struct timespec left = {ms / 1000, ms % 1000 * 1000000};

  while (nanosleep(&left, &left) != 0 && errno == EINTR) continue;
}

static int recv_int(int fd, int *value) { return read(fd, value, sizeof *value) == sizeof *value; }

static void send_int(int fd, int value) { CHECK(write(fd, &value, sizeof value) == sizeof value); }

NOINLINE static int start_build(int config) {
  int result[2];
  pid_t pid;

  CHECK(pipe(result) == 0);
  pid = fork();
  CHECK(pid >= 0);
  if (pid == 0) {
    close(result[0]);
    sleep_ms(15);
    send_int(result[1], config);
    _exit(0);
  }
  close(result[1]);
  return result[0];
}

int main(void) {
  for (int trial = 1; trial <= TRIALS; trial++) {
    int built, fd = start_build(trial);

    CHECK(recv_int(fd, &built) && built == trial);
    close(fd);
    sleep_ms(22);
    trial_done(trial);
  }
  while (waitpid(-1, NULL, 0) > 0) continue;
  return 0;
}
