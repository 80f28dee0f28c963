/* The parent opens a FIFO that its sleeping child has yet to open. */
#include "cases.h"

#include <sys/stat.h>

int main(void) {
  MUST(mkfifo("results", 0600) == 0);
  pid_t child = IN_CHILD(usleep(LULL_US); put(open("results", O_WRONLY)));
  return !get(open("results", O_RDONLY)) + reap(child);
}
