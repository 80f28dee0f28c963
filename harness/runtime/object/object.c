#include "runtime/object/object.h"

#include "runtime/object/observers.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static inline void observe(const mrt_object *object, mrt_event event) {
  if (atomic_load_explicit(&mrt_history_wanted, memory_order_relaxed))
    mrt_history_record(object, event);
}

void *mrt_object_new(const mrt_type *type, size_t size) {
  assert(size >= sizeof(mrt_object));
  mrt_object *object = malloc(size); // glibc's calloc bypasses its per-thread cache
  if (!object) return NULL;
  memset(object + 1, 0, size - sizeof *object);
  object->type = type;
  atomic_init(&object->references, 1);
  object->in_census = mrt_census_enter(type);
  observe(object, MRT_CREATED);
  return object;
}

void *mrt_retain(void *object) {
  mrt_object *header = object;
  if (!header) return NULL;
  observe(header, MRT_RETAINED);
  atomic_fetch_add_explicit(&header->references, 1, memory_order_relaxed);
  return object;
}

void *mrt_retain_if_alive(void *object) {
  mrt_object *header = object;
  unsigned seen = atomic_load(&header->references);
  while (seen > 0) {
    if (atomic_compare_exchange_weak(&header->references, &seen, seen + 1)) {
      observe(header, MRT_RETAINED);
      return object;
    }
  }
  return NULL;
}

static void destroy_object(mrt_object *object) {
  for (const mrt_type *type = object->type; type; type = type->parent)
    if (type->destroy) type->destroy(object);
  if (object->in_census) mrt_census_leave(object->type);
  free(object);
}

void mrt_release(void *object) {
  mrt_object *header = object;
  if (!header) return;
  observe(header, MRT_RELEASED);
  if (atomic_fetch_sub_explicit(&header->references, 1, memory_order_acq_rel) == 1)
    destroy_object(header);
}

void mrt_release_variable(void *variable) {
  void *object = NULL;
  memcpy(&object, variable, sizeof object); // the variable may be a pointer to any object type
  mrt_release(object);
}

bool mrt_type_is_a(const mrt_type *type, const mrt_type *ancestor) {
  while (type && type != ancestor) type = type->parent;
  return type != NULL;
}

bool mrt_is_a(const void *object, const mrt_type *type) {
  return object && mrt_type_is_a(((const mrt_object *)object)->type, type);
}

void *mrt_cast(void *object, const mrt_type *type) {
  return mrt_is_a(object, type) ? object : NULL;
}
