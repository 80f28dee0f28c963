/* What the C cases share. A healthy case looks stuck for LULL_US, longer than --stall 2. */
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define STEP __attribute__((noinline, unused)) static
#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), _exit(2)))
#define IN_CHILD(statement)                                                                        \
  ({                                                                                               \
    pid_t child_ = fork();                                                                         \
    if (child_ == 0) {                                                                             \
      statement;                                                                                   \
      _exit(0);                                                                                    \
    }                                                                                              \
    child_;                                                                                        \
  })

enum { LULL_US = 2800000, LULL_S = 3 };

STEP pthread_t start(void *(*routine)(void *)) {
  pthread_t thread;
  MUST(pthread_create(&thread, NULL, routine, NULL) == 0);
  return thread;
}

STEP void *heartbeat(void *unused) {
  for (;; usleep(50000)) MUST(write(STDOUT_FILENO, ".", 1) == 1);
  return unused;
}

STEP void *shared(size_t size) {
  return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

STEP void put(int fd) { MUST(write(fd, "x", 1) == 1); }

/* False at the end of the stream. */
STEP int get(int fd) {
  char byte;
  return read(fd, &byte, 1) == 1;
}

STEP double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

STEP int listen_locally(struct sockaddr_in *address) {
  socklen_t size = sizeof *address;
  int fd = socket(AF_INET, SOCK_STREAM, 0);
  memset(address, 0, size);
  address->sin_family = AF_INET;
  address->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  MUST(bind(fd, (struct sockaddr *)address, size) == 0 && listen(fd, 8) == 0);
  MUST(getsockname(fd, (struct sockaddr *)address, &size) == 0);
  return fd;
}

STEP int dial(const struct sockaddr_in *address) {
  int fd = socket(AF_INET, SOCK_STREAM, 0);
  MUST(connect(fd, (const struct sockaddr *)address, sizeof *address) == 0);
  return fd;
}

STEP int temporary_file(char path[32]) {
  memcpy(path, "lockXXXXXX", sizeof "lockXXXXXX");
  return mkstemp(path);
}

/* Waits for a child, and gives 0 if it exited with 0. */
STEP int reap(pid_t child) {
  int status = 1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status != 0;
}

STEP void dismiss(pid_t child) {
  kill(child, SIGKILL);
  reap(child);
}
