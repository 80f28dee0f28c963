/* A sleeping child has only the id of a private System V segment, and attaches it late to post. */
#include <sys/shm.h>

#include "cases.h"

int main(void) {
  int id = shmget(IPC_PRIVATE, sizeof(sem_t), 0600);
  pid_t child = IN_CHILD(usleep(LULL_US); sem_post(shmat(id, NULL, 0)));
  sem_t *done = shmat(id, NULL, 0);
  MUST(shmctl(id, IPC_RMID, NULL) == 0 && sem_init(done, 1, 0) == 0);
  return sem_wait(done) + reap(child);
}
