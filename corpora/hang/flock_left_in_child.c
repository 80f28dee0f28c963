#include "cases.h"

STEP int open_store(const char *path) {
  int fd = open(path, O_RDWR);
  MUST(flock(fd, LOCK_EX) == 0);
  return fd;
}

int main(void) {
  char path[32];
  temporary_file(path);
  int store = open_store(path);
  IN_CHILD(pause());
  close(store);
  return close(open_store(path));
}
