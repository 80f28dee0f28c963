/* A process locks the same file through two descriptors. */
#include "cases.h"

static char path[32];

STEP void open_store(void) { MUST(flock(open(path, O_RDWR), LOCK_EX) == 0); }

int main(void) {
  close(temporary_file(path));
  open_store();
  open_store();
}
