/* A pool of forked workers, each replaced after a few jobs. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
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

static void fill(void *data, int byte, size_t size) {
  memset(data, byte, size);
  __asm__ volatile("" : : "r"(data) : "memory"); /* keep the stores */
}

static int recv_int(int fd, int *value) { return read(fd, value, sizeof *value) == sizeof *value; }

static void send_int(int fd, int value) { CHECK(write(fd, &value, sizeof value) == sizeof value); }

#define WORKERS 3
#define MAX_JOBS 4
#define WORKSPACE_BYTES (256 * 1024)

struct worker {
  pid_t pid;
  int fd, jobs;
};

static struct worker pool[WORKERS];

NOINLINE static void worker_loop(int fd) {
  char *workspace = malloc(WORKSPACE_BYTES);
  int config;

  CHECK(workspace);
  while (recv_int(fd, &config) && config > 0) {
    fill(workspace, config, WORKSPACE_BYTES);
    sleep_ms(36);
    send_int(fd, workspace[0]);
  }
  free(workspace);
}

NOINLINE static void start_worker(struct worker *w) {
  int link[2];

  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, link) == 0);
  w->pid = fork();
  CHECK(w->pid >= 0);
  if (w->pid == 0) {
    close(link[0]);
    worker_loop(link[1]);
    _exit(0);
  }
  close(link[1]);
  w->fd = link[0];
  w->jobs = 0;
}

NOINLINE static void stop_worker(struct worker *w) {
  send_int(w->fd, 0);
  close(w->fd);
  CHECK(waitpid(w->pid, NULL, 0) == w->pid);
}

int main(void) {
  for (int i = 0; i < WORKERS; i++) start_worker(&pool[i]);
  for (int trial = 1; trial <= TRIALS; trial++) {
    struct worker *w = &pool[trial % WORKERS];
    int cost;

    send_int(w->fd, trial);
    CHECK(recv_int(w->fd, &cost) && cost == trial);
    if (++w->jobs == MAX_JOBS) {
      stop_worker(w);
      start_worker(w);
    }
    trial_done(trial);
  }
  for (int i = 0; i < WORKERS; i++) stop_worker(&pool[i]);
  return 0;
}
