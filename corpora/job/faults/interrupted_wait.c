// A handler for progress reports lacks SA_RESTART, and the wait for a child is not retried.
#include "job.h"

static void report_progress(int number) {}

int main(int argc, char **argv) {
  struct sigaction action = {.sa_handler = report_progress, .sa_flags = argc > 1 ? SA_RESTART : 0};
  sigaction(SIGUSR1, &action, NULL);
  require(await_answer(start_worker(answer, true)));
  require(wait(NULL) > 0);
}
