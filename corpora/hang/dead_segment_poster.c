/* The child that should attach a private System V segment and post crashes first. */
#include <sys/shm.h>

#include "cases.h"

STEP void await_result(sem_t *done) { sem_wait(done); }

int main(void) {
  int id = shmget(IPC_PRIVATE, sizeof(sem_t), 0600);
  IN_CHILD(raise(SIGKILL));
  sem_t *done = shmat(id, NULL, 0);
  MUST(shmctl(id, IPC_RMID, NULL) == 0 && sem_init(done, 1, 0) == 0);
  await_result(done);
}
