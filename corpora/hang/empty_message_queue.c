/* The only sender to a message queue exits without sending. */
#include "cases.h"

#include <mqueue.h>

STEP void take_job(mqd_t queue) {
  char job[8];
  mq_receive(queue, job, sizeof job, NULL);
}

int main(void) {
  char name[32];
  sprintf(name, "/jobs%d", getpid());
  mqd_t queue =
      mq_open(name, O_RDWR | O_CREAT, 0600, &(struct mq_attr){.mq_maxmsg = 1, .mq_msgsize = 8});
  MUST(queue != -1 && mq_unlink(name) == 0);
  reap(IN_CHILD(_exit(1)));
  take_job(queue);
}
