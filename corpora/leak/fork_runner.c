/* A tuner that hands every candidate to one forked worker. */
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

#define TENSOR_BYTES 16384

NOINLINE static float *alloc_tensor(void) {
  void *data;

  CHECK(posix_memalign(&data, 64, TENSOR_BYTES) == 0);
  fill(data, 0, TENSOR_BYTES);
  return data;
}

NOINLINE static int run_candidate(int config) {
  float *in = alloc_tensor();
  float *out = alloc_tensor();

  for (size_t i = 0; i < TENSOR_BYTES / sizeof *in; i++) out[i] = in[i] + (float)config;
  sleep_ms(38);
  free(in);
  return (int)out[0];
}

int main(void) {
  int link[2], value, status;
  pid_t worker;

  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, link) == 0);
  worker = fork();
  CHECK(worker >= 0);
  if (worker == 0) {
    close(link[0]);
    while (recv_int(link[1], &value)) send_int(link[1], run_candidate(value));
    _exit(0);
  }
  close(link[1]);
  for (int trial = 1; trial <= TRIALS; trial++) {
    send_int(link[0], trial);
    CHECK(recv_int(link[0], &value) && value == trial);
    trial_done(trial);
  }
  close(link[0]);
  CHECK(waitpid(worker, &status, 0) == worker);
  return 0;
}
