// Four stages each hold their own lock while they take the next one's. All four must overlap.
#include "race.h"

enum { STAGES = 4 };
static pthread_mutex_t locks[STAGES];

static void *hand_on(void *own) {
  pthread_mutex_t *first = own, *second = &locks[(first - locks + 1) % STAGES];
  if (fixed && second < first) second = own, first = locks;
  pthread_mutex_lock(first);
  pthread_mutex_lock(second);
  pthread_mutex_unlock(second);
  pthread_mutex_unlock(first);
  return NULL;
}

int main(int argc, char **argv) {
  fixed = argc > 1;
  pthread_t stages[STAGES];
  for (int i = 0; i < STAGES; i++) pthread_mutex_init(&locks[i], NULL);
  for (int i = 0; i < STAGES; i++) pthread_create(&stages[i], NULL, hand_on, &locks[i]);
  for (int i = 0; i < STAGES; i++) pthread_join(stages[i], NULL);
}
