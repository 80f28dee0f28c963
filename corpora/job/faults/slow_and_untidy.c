// Only a timeout tells the parent of a dead worker, and then it does not dismiss its helper.
#include "job.h"

int main(int argc, char **argv) {
  pid_t helper = fork();
  require(helper >= 0);
  while (helper == 0) pause();
  bool answered = poll(&(struct pollfd){start_worker(answer, false), POLLIN}, 1, 1500) == 1;
  if (answered || argc > 1) kill(helper, SIGKILL);
  return !answered;
}
