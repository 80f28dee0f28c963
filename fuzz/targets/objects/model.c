#include "fuzz/targets/objects/model.h"

#include "runtime/object/census.h"

const mrt_type leaf_type = {.name = "leaf"};
const mrt_type special_leaf_type = {.name = "special leaf", .parent = &leaf_type};

node *world_add(world *w, void *object, const mrt_type *type) {
  SD_FUZZ_REQUIRE(object, "wrong-result", "a %s could not be made", type->name);
  node *added = &w->nodes[w->node_count++];
  *added = (node){.object = object, .type = type};
  return added;
}

node *world_make(world *w, const mrt_type *type) {
  mrt_value made = {0};
  sd_error err;
  if (type == &mrt_string_type)
    SD_FUZZ_REQUIRE_OK(mrt_value_copy(mrt_text_value("text"), &made, &err), &err);
  else if (type == &mrt_blob_type)
    SD_FUZZ_REQUIRE_OK(mrt_value_copy(mrt_bytes_value(sd_bytes_of("bytes")), &made, &err), &err);
  else if (type == &mrt_array_type) made.object = (mrt_object *)mrt_array_new();
  else made.object = mrt_object_new(type, sizeof(mrt_object));
  return world_add(w, made.object, type);
}

void world_store(world *w, size_t slot, node *held) {
  if (w->slots[slot]) mrt_release(w->slots[slot]->object);
  w->slots[slot] = held;
}

static void mark(node *const *roots, size_t count) {
  for (size_t i = 0; i < count; i++)
    if (roots[i]) roots[i]->reachable = true;
}

static void check_items(const node *model) {
  const mrt_array *array = (const mrt_array *)model->object;
  SD_FUZZ_REQUIRE(array->count == model->edge_count, "wrong-result",
                  "an array has %zu items, not %zu", array->count, model->edge_count);
  for (size_t i = 0; i < array->count; i++) {
    const void *item = array->items[i].kind == MRT_OBJECT ? array->items[i].object : NULL;
    SD_FUZZ_REQUIRE(item == (model->edges[i] ? model->edges[i]->object : NULL), "wrong-result",
                    "item %zu of an array is not what was stored", i);
  }
}

void world_check(void *state) {
  static const mrt_type *const roots[] = {&leaf_type, &mrt_blob_type, &mrt_array_type,
                                          &mrt_function_type};
  world *w = state;
  mark(w->slots, SLOTS);
  mark(w->registered, NAMES);
  size_t expected[SD_COUNT(roots)] = {0};
  for (size_t i = w->node_count; i-- > 0;) {
    node *model = &w->nodes[i];
    if (!model->reachable) continue;
    model->reachable = false;
    mark(model->edges, model->edge_count);
    SD_FUZZ_REQUIRE(model->object->type == model->type, "memory-error",
                    "a %s that is still in use has been overwritten", model->type->name);
    if (model->type == &mrt_array_type) check_items(model);
    for (size_t root = 0; root < SD_COUNT(roots); root++)
      expected[root] += model->type == roots[root] || model->type->parent == roots[root];
  }
  for (size_t root = 0; root < SD_COUNT(roots); root++) {
    size_t live = mrt_census_count(roots[root]);
    SD_FUZZ_REQUIRE(live >= expected[root], "memory-error", "a %s was destroyed while in use",
                    roots[root]->name);
    SD_FUZZ_REQUIRE(live == expected[root], "lost-memory", "a %s outlived its last owner",
                    roots[root]->name);
  }
}
