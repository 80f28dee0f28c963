/* The reader has died, but a standby keeps the read end open, so the writer gets no error. */
#include "cases.h"

STEP void send_module(int fd) {
  static char module[1 << 20];
  MUST(write(fd, module, sizeof module) > 0);
}

int main(void) {
  int upload[2];
  MUST(pipe(upload) == 0);
  IN_CHILD(close(upload[1]); pause());
  IN_CHILD(get(upload[0]));
  close(upload[0]);
  send_module(upload[1]);
}
