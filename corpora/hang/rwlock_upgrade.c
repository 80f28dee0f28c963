/* A reader asks for the write lock without giving up its read lock. */
#include "cases.h"

static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;

STEP void add_entry(void) { pthread_rwlock_wrlock(&table); }

STEP void look_up(void) {
  pthread_rwlock_rdlock(&table);
  add_entry();
}

int main(void) { look_up(); }
