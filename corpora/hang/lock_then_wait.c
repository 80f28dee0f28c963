/* The parent holds a POSIX lock while it waits for a child that needs it. */
#include "cases.h"

STEP void append_record(int fd) { MUST(lockf(fd, F_LOCK, 0) == 0); }

int main(void) {
  char path[32];
  int fd = temporary_file(path);
  append_record(fd);
  return reap(IN_CHILD(append_record(fd)));
}
