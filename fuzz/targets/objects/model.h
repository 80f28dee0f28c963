// model.h: a graph of what should own what, beside the real objects.
#pragma once

#include "fuzz/support/target.h"
#include "runtime/object/containers.h"
#include "runtime/object/signature.h"

enum { NODES_MAX = 48, EDGES_MAX = 6, SLOTS = 4, NAMES = 2, SIGNATURES_MAX = 6, ARGUMENTS_MAX = 3 };

// A node owns only older nodes, so there are no cycles.
typedef struct node {
  mrt_object *object; // not owned: the model never keeps anything alive
  const mrt_type *type;
  struct node *edges[EDGES_MAX]; // an array's items, or a function's environment
  size_t edge_count;
  const mrt_signature *signature; // of a typed function
  bool reachable;
} node;

typedef struct world {
  node nodes[NODES_MAX];
  size_t node_count;
  node *slots[SLOTS]; // each holds one reference
  node *registered[NAMES];
  mrt_signature signatures[SIGNATURES_MAX];
  size_t signature_count;
  size_t logs_kept; // a stack costs as much as a whole program
} world;

// A small hierarchy of types that are not the runtime's own.
extern const mrt_type leaf_type, special_leaf_type;

// Whether one more operation could run out of nodes.
static inline bool world_is_full(const world *w) {
  return w->node_count + ARGUMENTS_MAX > NODES_MAX;
}
node *world_add(world *w, void *object, const mrt_type *type);

// Makes a leaf, a string, a blob or an empty array. The caller has its one reference.
node *world_make(world *w, const mrt_type *type);

// Moves one reference to `held`, which may be NULL, into a slot, and releases what was there.
void world_store(world *w, size_t slot, node *held);

// Exactly the objects that the slots and the registry reach are alive, and are what they were.
void world_check(void *state);

// Operations on functions.
void make_function(void *state, sd_fuzz_input *input);
void register_function(void *state, sd_fuzz_input *input);
void unregister_function(void *state, sd_fuzz_input *input);
void call_function(void *state, sd_fuzz_input *input);
