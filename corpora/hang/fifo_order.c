/* Two processes open two FIFOs in opposite orders. */
#include "cases.h"

#include <sys/stat.h>

STEP void open_both(const char *first, const char *second) {
  open(first, O_RDONLY);
  open(second, O_WRONLY);
}

int main(void) {
  MUST(mkfifo("requests", 0600) == 0 && mkfifo("replies", 0600) == 0);
  IN_CHILD(open_both("requests", "replies"));
  open_both("replies", "requests");
}
