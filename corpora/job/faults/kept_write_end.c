// The parent keeps the write end of its worker's pipe, and so cannot see the worker die.
#include "job.h"

int main(int argc, char **argv) {
  require(await_answer(start_worker(answer, argc > 1)));
  wait(NULL);
}
