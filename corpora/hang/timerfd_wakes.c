/* An untimed epoll set holds an armed timerfd. */
#include "cases.h"

#include <sys/timerfd.h>

int main(void) {
  int timer = timerfd_create(CLOCK_MONOTONIC, 0), inner = epoll_create1(0),
      outer = epoll_create1(0);
  struct epoll_event event = {.events = EPOLLIN};
  timerfd_settime(timer, 0, &(struct itimerspec){.it_value = {LULL_S, 0}}, NULL);
  epoll_ctl(inner, EPOLL_CTL_ADD, timer, &event);
  epoll_ctl(outer, EPOLL_CTL_ADD, inner, &event);
  return epoll_wait(outer, &event, 1, -1) != 1;
}
