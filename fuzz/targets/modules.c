// Links: mrt
// Sources: fuzz/targets/devices/*.c fuzz/targets/common/files.c
#include "fuzz/targets/devices/world.h"

#include "fuzz/targets/common/files.h"
#include "runtime/object/census.h"

enum { VERSIONS = 3, FILES = 2, HOLDERS = 3, DEVICE_SLOTS = 2, LOADS_MAX = 3 };

// Version n of the kernel adds n + 1 to each element.
static sd_buffer artifacts[VERSIONS];

// A reference to a module, or to its function, and which module that should be.
typedef struct holder {
  void *object;
  size_t file, version;
} holder;

typedef struct module_world {
  world base;
  holder holders[HOLDERS];
  size_t loads;
} module_world;

// The kernel's constant is a marker, so that one compilation gives every version.
static void compile_versions(void) {
  static const char source[] =
      "static const volatile int step = 0x5ca1ab1e;\n"
      "int __tvm_ffi_main(void *self, int ***args, int n, void *result) {\n"
      "  for (int i = 0; i < 4; i++) (*args[1])[i] += step;\n"
      "  return 0;\n"
      "}\n";
  SD_AUTO_BUFFER library = {0};
  compile_kernel(source, COMPILE_LIBRARY, &library);
  void *step = memmem(library.data, library.size, "\x1e\xab\xa1\x5c", 4);
  if (!step) sd_fuzz_cannot_run("cc left the kernel's constant out");
  for (uint32_t version = 0; version < VERSIONS; version++) {
    sd_store_le32(step, version + 1);
    sd_buffer_append(&artifacts[version], library.data, library.size);
  }
}

static void set_up(void) {
  open_device();
  mrt_module_set_slots(DEVICE_SLOTS);
  if (device.device_type == kDLCPU) compile_versions();
  for (int version = 0; device.device_type != kDLCPU && version < VERSIONS; version++)
    sd_buffer_printf(&artifacts[version],
                     "kernel void add(global int *values) { values[get_global_id(0)] += %d; }\n",
                     version + 1);
}

static bool is_held(const module_world *w, size_t holders, size_t file, size_t version) {
  for (const holder *held = w->holders; held < w->holders + holders; held++)
    if (held->object && held->file == file && held->version == version) return true;
  return false;
}

static size_t modules_held(const module_world *w) {
  size_t count = 0;
  for (size_t i = 0; i < HOLDERS; i++)
    count += w->holders[i].object && !is_held(w, i, w->holders[i].file, w->holders[i].version);
  return count;
}

static void hold(holder *slot, holder held) {
  mrt_release(slot->object);
  *slot = held;
}

static void load_module(void *state, sd_fuzz_input *input) {
  module_world *w = state;
  size_t slot = sd_fuzz_below(input, HOLDERS);
  size_t file = sd_fuzz_below(input, FILES);
  size_t version = sd_fuzz_below(input, VERSIONS);
  bool cut = sd_fuzz_below(input, 8) == 7 && device.device_type == kDLCPU;
  // Elsewhere than on the CPU, a load runs a compiler.
  if (w->loads++ >= (device.device_type == kDLCPU ? LOADS_MAX : 1)) return;
  SD_FUZZ_STEP("slot %zu = load file %zu, which now holds %sversion %zu", slot, file,
               cut ? "a part of " : "", version);
  for (size_t stream = 0; stream <= STREAMS; stream++) // queued work holds modules too
    if (w->base.streams[stream].busy) settle(&w->base, stream);
  sd_bytes content = sd_buffer_bytes(&artifacts[version]);
  if (cut) content.size /= 4;
  bool fits = is_held(w, HOLDERS, file, version) || modules_held(w) < DEVICE_SLOTS;
  mrt_module *module = NULL;
  sd_error err;
  sd_status status = load_content(file, content, device, &module, &err);
  SD_FUZZ_REQUIRE(status == (cut    ? SD_INVALID
                             : fits ? SD_OK
                                    : SD_LIMIT),
                  "wrong-result", "a load ended as %s with %zu modules held",
                  sd_status_name(status), modules_held(w));
  if (module) hold(&w->holders[slot], (holder){module, file, version});
}

static void find_function(void *state, sd_fuzz_input *input) {
  module_world *w = state;
  size_t slot = sd_fuzz_below(input, HOLDERS);
  size_t from = sd_fuzz_below(input, HOLDERS);
  bool exists = sd_fuzz_below(input, 4) < 3;
  holder held = w->holders[from];
  mrt_module *module = MRT_CAST(mrt_module, held.object);
  if (!module) return;
  const char *name = exists ? "main" : "absent";
  SD_FUZZ_STEP("slot %zu = function '%s' of slot %zu", slot, name, from);
  mrt_function *function = NULL;
  sd_error err;
  sd_status status = mrt_module_function(module, name, SD_NO_DEADLINE, &function, &err);
  SD_FUZZ_REQUIRE(status == (exists ? SD_OK : SD_NOT_FOUND), "wrong-result",
                  "looking for '%s' ended as %s", name, sd_status_name(status));
  held.object = function;
  hold(&w->holders[slot], held);
}

static void launch_kernel(void *state, sd_fuzz_input *input) {
  module_world *w = state;
  size_t slot = sd_fuzz_below(input, HOLDERS);
  tensor_slot *values = &w->base.tensors[sd_fuzz_below(input, TENSORS)];
  mrt_function *kernel = MRT_CAST(mrt_function, w->holders[slot].object);
  if (!kernel || !values->tensor) return;
  SD_FUZZ_STEP("launch slot %zu on tensor %td", slot, values - w->base.tensors);
  claim(&w->base, values, w->base.current);
  mrt_value argument = mrt_object_value(values->tensor);
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_call(kernel, &argument, 1, SD_NO_DEADLINE, NULL, &err), &err);
  for (size_t i = 0; i < ELEMENTS; i++) values->content[i] += (int32_t)w->holders[slot].version + 1;
}

static void release_slot(void *state, sd_fuzz_input *input) {
  module_world *w = state;
  size_t slot = sd_fuzz_below(input, HOLDERS);
  SD_FUZZ_STEP("release slot %zu", slot);
  hold(&w->holders[slot], (holder){0});
}

static void check(void *state) {
  module_world *w = state;
  world_check(&w->base);
  size_t loaded = mrt_census_count(&mrt_module_type);
  SD_FUZZ_REQUIRE(loaded >= modules_held(w), "memory-error", "a module in use has been unloaded");
  SD_FUZZ_REQUIRE(loaded == modules_held(w) || !world_is_idle(&w->base), "device-growth",
                  "an idle device holds %zu modules, and the program %zu", loaded, modules_held(w));
}

static void run(sd_fuzz_input *input) {
  static const sd_fuzz_operation operations[] = {
      make_stream, free_stream, set_stream,  sync_stream,   reset_device,  make_tensor,
      free_tensor, read_tensor, load_module, find_function, launch_kernel, release_slot};
  static const sd_fuzz_program program = {operations, SD_COUNT(operations), 12, check};
  module_world w = {0};
  world_begin(&w.base);
  sd_fuzz_run_program(&program, &w, input);
  SD_FUZZ_STEP("release every module and function");
  for (size_t slot = 0; slot < HOLDERS; slot++) hold(&w.holders[slot], (holder){0});
  world_end(&w.base);
  check(&w);
}

SD_FUZZ_TARGET(.summary = "modules that are loaded, replaced, called on streams and unloaded",
               .is_sequence = true, .uses_device = true, .input_bytes_max = 40, .set_up = set_up,
               .run = run);
