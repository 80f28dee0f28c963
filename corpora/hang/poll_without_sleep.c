/* The parent polls for its sleeping child as fast as it can. */
#include "cases.h"

int main(void) {
  pid_t child = IN_CHILD(usleep(LULL_US));
  while (waitpid(child, NULL, WNOHANG) == 0) continue;
}
