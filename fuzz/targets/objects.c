// Links: mrt
// Sources: fuzz/targets/objects/*.c
#include <dlfcn.h>

#include "fuzz/targets/objects/model.h"

#include "runtime/object/census.h"
#include "runtime/object/history.h"
#include "runtime/object/registry.h"

static void make_object(void *state, sd_fuzz_input *input) {
  static const mrt_type *const types[] = {&leaf_type, &special_leaf_type, &mrt_string_type,
                                          &mrt_blob_type, &mrt_array_type};
  world *w = state;
  size_t slot = sd_fuzz_below(input, SLOTS);
  const mrt_type *type = types[sd_fuzz_below(input, SD_COUNT(types))];
  if (world_is_full(w)) return;
  SD_FUZZ_STEP("slot %zu = a new %s", slot, type->name);
  world_store(w, slot, world_make(w, type));
}

static void share(void *state, sd_fuzz_input *input) {
  world *w = state;
  size_t to = sd_fuzz_below(input, SLOTS);
  size_t from = sd_fuzz_below(input, SLOTS);
  SD_FUZZ_STEP("slot %zu = another reference to slot %zu", to, from);
  if (w->slots[from]) mrt_retain(w->slots[from]->object);
  world_store(w, to, w->slots[from]);
}

static void release(void *state, sd_fuzz_input *input) {
  size_t slot = sd_fuzz_below(input, SLOTS);
  SD_FUZZ_STEP("release slot %zu", slot);
  world_store(state, slot, NULL);
}

static void pack_slots(void *state, sd_fuzz_input *input) {
  world *w = state;
  size_t slot = sd_fuzz_below(input, SLOTS);
  if (world_is_full(w)) return;
  SD_FUZZ_STEP("slot %zu = an array of all the slots", slot);
  mrt_value values[SLOTS];
  for (size_t i = 0; i < SLOTS; i++)
    values[i] = mrt_object_value(w->slots[i] ? w->slots[i]->object : NULL);
  mrt_array *array = NULL;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_array_from(values, SLOTS, &array, &err), &err);
  node *made = world_add(w, array, &mrt_array_type);
  memcpy(made->edges, w->slots, sizeof w->slots);
  made->edge_count = SLOTS;
  world_store(w, slot, made);
}

static void put_item(void *state, sd_fuzz_input *input) {
  world *w = state;
  size_t slot = sd_fuzz_below(input, SLOTS);
  size_t from = sd_fuzz_below(input, SLOTS);
  size_t index = sd_fuzz_below(input, EDGES_MAX);
  node *model = w->slots[slot];
  node *item = w->slots[from];
  if (!model || model->type != &mrt_array_type || (item && item >= model)) return;
  SD_FUZZ_STEP("item %zu of slot %zu = slot %zu", index, slot, from);
  mrt_array *array = (mrt_array *)model->object;
  mrt_value value = mrt_object_value(item ? item->object : NULL);
  sd_error err;
  sd_status status = index == model->edge_count ? mrt_array_push(array, value, &err)
                                                : mrt_array_set(array, index, value, &err);
  SD_FUZZ_REQUIRE((status == SD_OK) == (index <= model->edge_count), "wrong-result",
                  "storing item %zu of %zu ended as %s", index, model->edge_count,
                  sd_status_name(status));
  if (status == SD_OK) model->edges[index] = item;
  if (index == model->edge_count) model->edge_count++;
}

static void take_item(void *state, sd_fuzz_input *input) {
  world *w = state;
  size_t slot = sd_fuzz_below(input, SLOTS);
  size_t from = sd_fuzz_below(input, SLOTS);
  size_t index = sd_fuzz_below(input, EDGES_MAX);
  const node *model = w->slots[from];
  if (!model || model->type != &mrt_array_type || index >= model->edge_count) return;
  SD_FUZZ_STEP("slot %zu = item %zu of slot %zu", slot, index, from);
  mrt_value item;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_value_copy(MRT_CAST(mrt_array, model->object)->items[index], &item, &err),
                     &err);
  world_store(w, slot, model->edges[index]);
}

// Whatever the operation inside does, the log's last count is the object's, and its type is listed.
static void keep_logs(void *state, sd_fuzz_input *input) {
  static const sd_fuzz_operation logged[] = {share, release, pack_slots, make_function,
                                             call_function};
  world *w = state;
  size_t slot = sd_fuzz_below(input, SLOTS);
  sd_fuzz_operation operation = logged[sd_fuzz_below(input, SD_COUNT(logged))];
  if (!w->slots[slot] || w->logs_kept++ > 0) return;
  SD_FUZZ_STEP("log the history of slot %zu during the next step", slot);
  SD_AUTO_FREE char *log = NULL;
  size_t size = 0;
  FILE *out = open_memstream(&log, &size);
  MRT_AUTO mrt_object *object = w->slots[slot]->object;
  mrt_history_watch(object, out);
  mrt_retain(object);
  operation(w, input);
  mrt_history_stop();
  mrt_census_print(out);
  fclose(out);
  const char *last = log;
  for (const char *at = log; (at = strstr(at, ", count ")); at++) last = at + strlen(", count ");
  SD_FUZZ_REQUIRE(strtoul(last, NULL, 10) == atomic_load(&object->references), "wrong-result",
                  "the history ends on another count than the object has");
  SD_FUZZ_REQUIRE(strstr(log, " retained, count ") && !strstr(log, "DEATH") &&
                      !strstr(log, "destroyed") && strstr(log, "\n    "),
                  "wrong-result", "the history of a live object has a wrong event, or no stack");
  // Frames have names where the runtime could load libdw.
  SD_FUZZ_REQUIRE(!strstr(log, "mrt_backtrace_print") &&
                      (strstr(log, "mrt_retain") || !dlopen("libdw.so.1", RTLD_LAZY)),
                  "wrong-result", "the stack of a retain does not start at mrt_retain");
  char listed[32];
  snprintf(listed, sizeof listed, " %s\n", object->type->name);
  SD_FUZZ_REQUIRE(strstr(last, listed), "wrong-result", "the census leaves out a live object");
}

static void run(sd_fuzz_input *input) {
  static const sd_fuzz_operation operations[] = {
      make_object,   share,         release,       pack_slots,        put_item,
      take_item,     make_function, call_function, register_function, unregister_function,
      call_function, keep_logs};
  static const sd_fuzz_program program = {operations, SD_COUNT(operations), 32, world_check};
  world w = {0};
  sd_fuzz_run_program(&program, &w, input);
  SD_FUZZ_STEP("release everything");
  for (size_t slot = 0; slot < SLOTS; slot++) world_store(&w, slot, NULL);
  world_check(&w);
  mrt_registry_clear();
}

SD_FUZZ_TARGET(.summary = "objects, arrays, closures, signatures and the registry",
               .is_sequence = true, .input_bytes_max = 128, .run = run);
