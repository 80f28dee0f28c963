#include "runtime/object/census.h"

#include "runtime/object/observers.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Filled from the front without a lock, so that counting neither allocates nor needs care at a
// fork.
enum { TYPES_MAX = 1024 };
typedef struct tally {
  _Atomic(const mrt_type *) type;
  atomic_size_t live;
} tally;

static tally tallies[TYPES_MAX];
static atomic_bool counting;

static tally *tally_of(const mrt_type *type) {
  for (tally *slot = tallies; slot < tallies + TYPES_MAX; slot++) {
    const mrt_type *owner = atomic_load(&slot->type);
    if (!owner && atomic_compare_exchange_strong(&slot->type, &owner, type)) return slot;
    if (owner == type) return slot;
  }
  return NULL;
}

bool mrt_census_enter(const mrt_type *type) {
  if (!atomic_load_explicit(&counting, memory_order_relaxed)) return false;
  tally *slot = tally_of(type);
  if (slot) atomic_fetch_add(&slot->live, 1);
  return slot != NULL;
}

void mrt_census_leave(const mrt_type *type) {
  tally *slot = tally_of(type);
  if (slot) atomic_fetch_sub(&slot->live, 1);
}

void mrt_census_start(void) { atomic_store(&counting, true); }

size_t mrt_census_count(const mrt_type *type) {
  size_t total = 0;
  for (size_t i = 0; i < TYPES_MAX && atomic_load(&tallies[i].type); i++) {
    size_t live = atomic_load(&tallies[i].live);
    if (live > 0 && (!type || mrt_type_is_a(atomic_load(&tallies[i].type), type))) total += live;
  }
  return total;
}

void mrt_census_print(FILE *out) {
  for (size_t i = 0; i < TYPES_MAX && atomic_load(&tallies[i].type); i++) {
    size_t live = atomic_load(&tallies[i].live);
    if (live > 0) fprintf(out, "%8zu %s\n", live, atomic_load(&tallies[i].type)->name);
  }
}

static void print_at_exit(void) {
  fprintf(stderr, "mrt census: %zu objects are live at the exit of process %d\n",
          mrt_census_count(NULL), getpid());
  mrt_census_print(stderr);
}

__attribute__((constructor)) static void obey_environment(void) {
  const char *request = getenv("MRT_CENSUS");
  if (!request || !*request || strcmp(request, "0") == 0) return;
  mrt_census_start();
  atexit(print_at_exit);
}
