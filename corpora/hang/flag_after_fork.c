/* A child busy-waits, without system calls, for a copy thread that exists only in its parent. */
#include "cases.h"

static sem_t requests;
static _Atomic int copied;

STEP void *copier(void *unused) {
  while (sem_wait(&requests) == 0) copied = 1;
  return unused;
}

STEP void await_copy(void) {
  copied = 0;
  sem_post(&requests);
  while (!copied) __builtin_ia32_pause();
}

int main(void) {
  sem_init(&requests, 0, 0);
  start(copier);
  await_copy();
  return reap(IN_CHILD(await_copy()));
}
