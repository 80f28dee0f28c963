// When the worker dies, the parent leaves without dismissing its helper.
#include "job.h"

int main(int argc, char **argv) {
  pid_t helper = fork();
  require(helper >= 0);
  while (helper == 0) pause();
  bool answered = await_answer(start_worker(answer, true));
  if (answered || argc > 1) kill(helper, SIGKILL);
  return !answered;
}
