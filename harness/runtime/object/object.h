// object.h: reference-counted objects, and their types. Any thread may retain or release.
#pragma once

#include "base/scope.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct mrt_object mrt_object;

// A type is a constant that outlives its objects. A derived type's struct starts with its parent's.
typedef struct mrt_type {
  const char *name;
  const struct mrt_type *parent; // NULL for a root
  // Releases what this type added; the parent's runs next. It must cope with a half-built object.
  void (*destroy)(mrt_object *object);
} mrt_type;

// The first member of every object.
struct mrt_object {
  const mrt_type *type;
  atomic_uint references;
  bool in_census;
};

// Returns `size` zeroed bytes that start with an mrt_object, holding one reference for the caller;
// NULL when memory runs out.
void *mrt_object_new(const mrt_type *type, size_t size);

// Adds a reference and returns `object`. Accepts NULL.
void *mrt_retain(void *object);

// Drops a reference; the last one destroys the object. Accepts NULL.
void mrt_release(void *object);

// For tables that list objects without owning them: retains `object` and returns it, or returns
// NULL if its destruction has begun. Hold the lock under which its destructor leaves the table.
void *mrt_retain_if_alive(void *object);

// Whether `type` is `ancestor` or derives from it.
bool mrt_type_is_a(const mrt_type *type, const mrt_type *ancestor);

// Whether `object` is of `type` or of a type derived from it. False for NULL.
bool mrt_is_a(const void *object, const mrt_type *type);

// Returns `object` if it is a `type`, else NULL. Adds no reference.
void *mrt_cast(void *object, const mrt_type *type);

// MRT_CAST(mrt_tensor, object) casts to the C type whose descriptor is named mrt_tensor_type.
#define MRT_CAST(name, object) ((name *)mrt_cast(object, &name##_type))

// MRT_AUTO mrt_tensor *tensor = NULL; releases the variable's object when its scope ends.
#define MRT_AUTO SD_CLEANUP(mrt_release_variable)
void mrt_release_variable(void *variable);
