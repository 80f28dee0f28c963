// switch.h: what the mutated copy of mrt calls. Each place has a number, and MUTANT names the one
// that is switched on.
#pragma once

#include <pthread.h>
#include <stddef.h>

// Notes that the place was reached, and gives 1 if it is switched on.
int mutant(int place);

// Declared after a variable with a cleanup, so that its own cleanup runs first and can empty that.
typedef struct mutant_scope {
  int place;
  void *variable;
  size_t size;
  int empty_byte;
} mutant_scope;
void mutant_empty(const mutant_scope *scope);
#define MUTANT_SCOPE(place, variable, empty_byte)                                                  \
  __attribute__((cleanup(mutant_empty)))                                                           \
  mutant_scope scope_##place = {place, (void *)&(variable), sizeof(variable), empty_byte}

typedef struct mutant_hold {
  int place;
  pthread_mutex_t *mutex;
} mutant_hold;
void mutant_unlock(const mutant_hold *hold);
#define MUTANT_HOLD(place, mutex)                                                                  \
  __attribute__((cleanup(mutant_unlock))) mutant_hold held = {place, mrt_lock_and_return(mutex)}
