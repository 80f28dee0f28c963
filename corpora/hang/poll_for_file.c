/* The only thread polls for a file that nobody writes. */
#include "cases.h"

STEP void await_file(void) {
  while (access("result", F_OK) != 0) usleep(5000);
}

int main(void) { await_file(); }
