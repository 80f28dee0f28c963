/* A client that opens one loopback session per measurement. */
#define _GNU_SOURCE
#include <errno.h>
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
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

static int listen_loopback(struct sockaddr_in *addr) {
  socklen_t len = sizeof *addr;
  int fd = socket(AF_INET, SOCK_STREAM, 0);

  CHECK(fd >= 0);
  memset(addr, 0, sizeof *addr);
  addr->sin_family = AF_INET;
  addr->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  CHECK(bind(fd, (struct sockaddr *)addr, len) == 0);
  CHECK(listen(fd, 8) == 0);
  CHECK(getsockname(fd, (struct sockaddr *)addr, &len) == 0);
  return fd;
}

#define BUSY (-1)

static void *serve(void *arg) {
  int listener = *(int *)arg;

  for (int i = 0; i < TRIALS; i++) {
    int config, fd = accept(listener, NULL, NULL);

    CHECK(fd >= 0 && recv_int(fd, &config));
    sleep_ms(38);
    send_int(fd, config % 5 == 0 ? BUSY : config);
    close(fd);
  }
  return NULL;
}

NOINLINE static int connect_device(const struct sockaddr_in *addr) {
  int fd = socket(AF_INET, SOCK_STREAM, 0);

  CHECK(fd >= 0);
  CHECK(connect(fd, (const struct sockaddr *)addr, sizeof *addr) == 0);
  return fd;
}

NOINLINE static int remote_measure(const struct sockaddr_in *addr, int config) {
  int cost, fd = connect_device(addr);

  send_int(fd, config);
  CHECK(recv_int(fd, &cost));
  if (cost == BUSY) return -1;
  close(fd);
  return cost;
}

int main(void) {
  struct sockaddr_in addr;
  int listener = listen_loopback(&addr);
  pthread_t server;

  CHECK(pthread_create(&server, NULL, serve, &listener) == 0);
  for (int trial = 1; trial <= TRIALS; trial++) {
    remote_measure(&addr, trial);
    trial_done(trial);
  }
  CHECK(pthread_join(server, NULL) == 0);
  close(listener);
  return 0;
}
