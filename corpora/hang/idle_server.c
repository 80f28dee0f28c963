/* A server, its idle thread, its worker that has asked for a job and its waiting parent, until a
 * client comes. */
#include "cases.h"

static sem_t jobs;

STEP void *pool_thread(void *unused) {
  sem_wait(&jobs);
  return unused;
}

STEP void serve(int listener, const struct sockaddr_in *address) {
  pid_t worker = IN_CHILD(int link = dial(address); put(link); get(link));
  struct pollfd set[] = {{listener, POLLIN, 0}, {accept(listener, NULL, NULL), POLLIN, 0}};
  sem_init(&jobs, 0, 0);
  start(pool_thread);
  reap(IN_CHILD(_exit(0)));
  get(set[1].fd);
  poll(set, 2, -1);
  put(set[1].fd);
  reap(worker);
}

int main(void) {
  struct sockaddr_in address;
  int listener = listen_locally(&address), log[2];
  pid_t client = IN_CHILD(close(listener); usleep(LULL_US); dial(&address));
  MUST(pipe(log) == 0);
  pid_t server = IN_CHILD(dup2(log[1], STDOUT_FILENO); close(log[1]); serve(listener, &address));
  close(log[1]);
  close(listener);
  get(log[0]);
  return reap(server) + reap(client);
}
