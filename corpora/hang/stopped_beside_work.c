/* The awaited runner is stopped, while another child logs and might continue it. */
#include "cases.h"

STEP void finish(pid_t runner) { reap(runner); }

int main(void) {
  IN_CHILD(put(STDOUT_FILENO); sleep(1000));
  finish(IN_CHILD(raise(SIGSTOP)));
}
