// The parent sees its worker die, but has no timeout for one that stops.
#include "job.h"

int main(int argc, char **argv) {
  int fd = start_worker(answer, true);
  poll(&(struct pollfd){fd, POLLIN}, 1, argc > 1 ? 300 : -1);
}
