/* One of three workers on a shared pair of pipes dies with its task. */
#include "cases.h"

STEP void work(int tasks, int results) {
  for (char task; read(tasks, &task, 1) == 1; put(results))
    if (task == '!') raise(SIGKILL);
}

STEP void gather(int results, int count) {
  while (count--) get(results);
}

int main(void) {
  int tasks[2], results[2];
  MUST(pipe(tasks) == 0 && pipe(results) == 0);
  for (int i = 0; i < 3; i++)
    IN_CHILD(close(tasks[1]); close(results[0]); work(tasks[0], results[1]));
  close(results[1]);
  MUST(write(tasks[1], "!abcdef", 7) == 7);
  gather(results[0], 7);
}
