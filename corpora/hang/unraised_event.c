/* The thread that should raise an eventfd returns early. */
#include "cases.h"

STEP void *complete(void *unused) { return unused; }

STEP void await_completion(int event) {
  struct epoll_event ready = {.events = EPOLLIN};
  int epoll = epoll_create1(0);
  epoll_ctl(epoll, EPOLL_CTL_ADD, event, &ready);
  epoll_wait(epoll, &ready, 1, -1);
}

int main(void) {
  pthread_join(start(complete), NULL);
  await_completion(eventfd(0, 0));
}
