// A dead worker is replaced, but the death of its replacement goes unseen. It takes two faults.
#include "job.h"

static void answer_again(int fd) { require(write(fd, "anew", 4) == 4); }

int main(int argc, char **argv) {
  if (!await_answer(start_worker(answer, true)))
    require(await_answer(start_worker(answer_again, argc > 1)));
}
