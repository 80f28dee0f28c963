// What these jobs share. Each is healthy when it is given an argument.
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static inline void require(bool condition) {
  if (!condition) exit(1);
}

// Returns the end from which the worker's answer is read.
static inline int start_worker(void (*work)(int answer_fd), bool closes_other_end) {
  int ends[2];
  require(pipe(ends) == 0);
  pid_t worker = fork();
  require(worker >= 0);
  if (worker == 0) {
    work(ends[1]);
    _exit(0);
  }
  if (closes_other_end) close(ends[1]);
  return ends[0];
}

static inline void answer(int fd) { require(write(fd, "done", 4) == 4); }

static inline bool await_answer(int fd) {
  char text[4];
  return read(fd, text, sizeof text) == sizeof text;
}
