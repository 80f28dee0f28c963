#include "runtime/object/history.h"

#include "runtime/object/backtrace.h"
#include "runtime/object/fork_lock.h"
#include "runtime/object/observers.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TYPE_NAME_MAX = 128 };

// The count is mirrored here, since the object's own cannot be read once it has been freed.
typedef struct watch {
  FILE *out;
  const void *address; // NULL while the object is still to be made
  char type_name[TYPE_NAME_MAX];
  unsigned long still_to_make;
  long references;
} watch;

atomic_bool mrt_history_wanted;
static watch watched;

// Objects are retained under the runtime's other locks, so a fork cannot take this one with them.
static pthread_mutex_t history_lock = PTHREAD_MUTEX_INITIALIZER;
static void renew_lock(void) { pthread_mutex_init(&history_lock, NULL); }
__attribute__((constructor)) static void watch_forks(void) {
  pthread_atfork(NULL, NULL, renew_lock);
}

static void begin(watch request, const char *type_name) {
  MRT_HOLD(&history_lock);
  watched = request;
  snprintf(watched.type_name, sizeof watched.type_name, "%s", type_name);
  atomic_store(&mrt_history_wanted, request.out != NULL);
}

void mrt_history_watch(const void *object, FILE *out) {
  const mrt_object *header = object;
  begin((watch){.out = out, .address = object, .references = atomic_load(&header->references)},
        header->type->name);
}

void mrt_history_watch_nth(const char *type_name, unsigned long ordinal, FILE *out) {
  begin((watch){.out = out, .still_to_make = ordinal}, type_name);
}

void mrt_history_stop(void) { begin((watch){0}, ""); }

static bool is_the_awaited_one(const mrt_object *created) {
  return watched.still_to_make > 0 && strcmp(created->type->name, watched.type_name) == 0 &&
         --watched.still_to_make == 0;
}

// Applies the event to the mirrored count, and returns what to call it.
static const char *apply(const mrt_object *object, mrt_event event) {
  if (event == MRT_CREATED) {
    snprintf(watched.type_name, sizeof watched.type_name, "%s", object->type->name);
    watched.references = 1;
    return "created";
  }
  if (watched.references == 0)
    return event == MRT_RETAINED ? "RETAINED AFTER ITS DEATH" : "RELEASED AFTER ITS DEATH";
  watched.references += event == MRT_RETAINED ? 1 : -1;
  if (event == MRT_RETAINED) return "retained";
  return watched.references > 0 ? "released" : "released and destroyed";
}

void mrt_history_record(const mrt_object *object, mrt_event event) {
  MRT_HOLD(&history_lock);
  if (event == MRT_CREATED && is_the_awaited_one(object)) watched.address = object;
  if (object != watched.address) return;
  const char *verb = apply(object, event);
  fprintf(watched.out, "%s %p %s, count %ld, thread %d\n", watched.type_name, watched.address, verb,
          watched.references, gettid());
  mrt_backtrace_print(watched.out, __builtin_return_address(0));
  fflush(watched.out);
}

__attribute__((constructor)) static void obey_environment(void) {
  const char *request = getenv("MRT_HISTORY");
  if (!request || !*request) return;
  const char *colon = strrchr(request, ':');
  char *end = NULL;
  long ordinal = colon ? strtol(colon + 1, &end, 10) : 0;
  if (ordinal < 1 || *end) {
    fputs("mrt: MRT_HISTORY is ignored: write it as TYPE:N, such as tensor:3\n", stderr);
    return;
  }
  char type_name[TYPE_NAME_MAX];
  snprintf(type_name, sizeof type_name, "%.*s", (int)(colon - request), request);
  mrt_history_watch_nth(type_name, (unsigned long)ordinal, stderr);
}
