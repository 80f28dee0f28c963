// Python's frames, interleaved with the native ones. Every allocation hashes its thread's frames.
// For a hash that is new, only the frames inside the innermost known callers are named and stored.
#include "leak/shim/python_names.h"
#include "leak/shim/walk.h"

enum { FRAMES_MAX = 256, NATIVE_CALLERS_MAX = 128, NATIVE_STEPS_MAX = 1024 };

// The hash is a polynomial whose lowest term is the innermost frame, so that the hash of a frame's
// callers follows from its own.
#define HASH_BASE UINT64_C(0x9e3779b97f4a7c15)
#define HASH_BASE_INVERSE UINT64_C(0xf1de83e19937733d)
_Static_assert(HASH_BASE *HASH_BASE_INVERSE == 1, "they are inverses");

static inline bool find_top(const sd_py *py, shim_python_frames *frames) {
  frames->py = py;
  frames->thread_state = shim_python.is_finalizing() ? 0 : (uintptr_t)shim_python.thread_state();
  frames->top = frames->thread_state ? sd_py_top_frame(py, frames->thread_state) : 0;
  return frames->top;
}

// A module that has been running for long is no start-up: it is the program.
static bool has_run_for_long(const sd_py *py, uint64_t code) {
  if (!code || !shim_is_module_code(py, code)) return false;
  uint64_t key = shim_mix(shim_code_identity(code), SHIM_KEY_FIRST_EPOCH);
  uint32_t now = SHIM_READ(shim_shared->epoch), first = shim_recall(key);
  if (!first) first = shim_remember(key, now);
  return now - first > 2 * shim_shared->newborn_epochs;
}

// Returns the frame of importlib at which it stopped, if `stops_at_import`; or else 0.
__attribute__((always_inline)) static inline uint64_t hash_frames(shim_python_frames *frames,
                                                                  bool stops_at_import) {
  const sd_py *py = frames->py;
  uint64_t hash = 0, power = 1, called = 0, at = frames->top;
  for (int depth = 0; at && depth < FRAMES_MAX; depth++) {
    sd_py_frame frame;
    uint64_t previous = sd_py_read_frame(py, at, &frame);
    if (frame.code) {
      if (stops_at_import && shim_is_importlib_code(py, frame.code)) {
        if (!has_run_for_long(py, called)) return at;
        stops_at_import = false;
      }
      hash += shim_frame_identity(&frame) * power;
      power *= HASH_BASE;
      called = frame.code;
    }
    at = previous;
  }
  frames->hash = hash;
  return 0;
}

static bool read_checked(void *context, uint64_t address, void *out, size_t size) {
  shim_checked_python *python = context;
  const size_t known = sizeof python->readable_pages / sizeof *python->readable_pages;
  if (address < SD_PAGE_SIZE || address >> SD_ADDRESS_BITS) return false;
  for (uintptr_t page = address / SD_PAGE_SIZE; page * SD_PAGE_SIZE < address + size; page++) {
    uintptr_t *entry = &python->readable_pages[page % known];
    if (*entry != page && !shim_is_readable(page * SD_PAGE_SIZE)) return false;
    *entry = page;
  }
  memcpy(out, (const void *)address, size);
  return true;
}

bool shim_python_check_frames(shim_checked_python *out) {
  *out = (shim_checked_python){.py = shim_python.py};
  out->py.read = read_checked;
  out->py.context = out;
  if (!find_top(&out->py, &out->frames)) return false;
  hash_frames(&out->frames, false);
  return true;
}

// Python's frames and the native ones, taken in step. One native call of the evaluator runs one or
// more Python frames.
typedef struct interleaving {
  const sd_py *py;
  shim_walk *walk;
  uint64_t cframe; // of the next evaluator, in 3.10 and 3.11
} interleaving;

// An address within the native frame of the evaluator that runs `frame`, or 0 in 3.9. A compiler
// may split the evaluator into parts, so this is surer than its symbol.
static uintptr_t locate_evaluator(interleaving *both, uint64_t frame) {
  const sd_py_layout *at = &both->py->layout;
  if (at->cframe_previous) {
    uintptr_t cframe = both->cframe;
    both->cframe = cframe ? sd_py_pointer(both->py, cframe + at->cframe_previous) : 0;
    return cframe;
  }
  for (int depth = 0; at->minor >= 12 && frame && depth < FRAMES_MAX; depth++) {
    sd_py_frame read;
    uint64_t previous = sd_py_read_frame(both->py, frame, &read);
    if (read.entry) return frame;
    frame = previous;
  }
  return 0;
}

// Walks past the evaluator that runs `frame`, or to the end if that is 0. Writes the frames on the
// way, but for the interpreter's own, and returns how many.
static uint32_t pass_evaluator(interleaving *both, uint64_t frame, bool keeps_first, uint32_t *out,
                               uint32_t room) {
  shim_walk *walk = both->walk;
  uintptr_t evaluator = frame ? locate_evaluator(both, frame) : 0;
  uint32_t count = 0;
  for (int steps = 0; steps < NATIVE_STEPS_MAX && !walk->ended; steps++) {
    shim_rule rule = shim_walk_on(walk);
    if (rule.frame && (keeps_first || !rule.in_interpreter) && count < room)
      out[count++] = rule.frame;
    keeps_first &= !rule.frame;
    if (evaluator ? (uintptr_t)walk->frame.return_at > evaluator : frame && rule.in_evaluator)
      break;
  }
  return count;
}

// The frames that are new, innermost first, and the key of each that is Python's.
typedef struct new_callers {
  uint32_t frames[FRAMES_MAX + NATIVE_CALLERS_MAX];
  uint64_t keys[FRAMES_MAX];
  uint32_t count, key_count;
} new_callers;
#define IS_PYTHON (UINT32_C(1) << 31)

// When the table is crowded only the user's own Python frames are added, and the innermost one.
static uint32_t store_callers(new_callers *fresh, uint32_t callers, bool may_thin) {
  bool thins = may_thin && sd_shared_sixteenths_full(shim_shared) >= SD_SIXTEENTHS_CROWDED;
  while (fresh->count) {
    uint32_t frame = fresh->frames[--fresh->count];
    uint64_t key = frame & IS_PYTHON ? fresh->keys[--fresh->key_count] : 0;
    if (thins && fresh->count && (!key || frame & SHIM_IN_LIBRARY)) continue;
    uint32_t words[SD_CALLERS_WORDS] = {frame % SD_RECORD_WORDS, callers};
    callers = shim_intern(words, SD_CALLERS_WORDS);
    if (key) shim_remember(key, callers);
  }
  return callers;
}

// `both` is past the evaluator of the frame `at`, and `hash` is that of the frames from there on.
static uint32_t find_callers(interleaving *both, uint64_t at, uint64_t hash, bool may_thin) {
  new_callers fresh;
  fresh.count = fresh.key_count = 0;
  uint32_t known = 0;
  for (int depth = 0; at && depth < FRAMES_MAX; depth++) {
    sd_py_frame frame;
    at = sd_py_read_frame(both->py, at, &frame);
    if (frame.code) {
      // Different native calls between the same Python frames nearly always differ in depth.
      uint64_t key = shim_mix(hash, (uintptr_t)both->walk->frame.return_at ^ both->walk->version);
      known = shim_recall(key);
      if (known) break;
      fresh.keys[fresh.key_count++] = key;
      fresh.frames[fresh.count++] = shim_name_frame(both->py, &frame) | IS_PYTHON;
      hash = (hash - shim_frame_identity(&frame)) * HASH_BASE_INVERSE;
    }
    uint32_t room = NATIVE_CALLERS_MAX - (fresh.count - fresh.key_count);
    if (frame.entry)
      fresh.count += pass_evaluator(both, at, false, &fresh.frames[fresh.count],
                                    room < SD_STACK_DEPTH ? room : SD_STACK_DEPTH);
  }
  return store_callers(&fresh, known, may_thin);
}

static interleaving start_interleaving(const shim_python_frames *frames, shim_walk *walk) {
  const sd_py *py = frames->py;
  uint64_t cframe = frames->thread_state + py->layout.thread_cframe;
  return (interleaving){py, walk, py->layout.cframe_previous ? sd_py_pointer(py, cframe) : 0};
}

uint32_t shim_python_unwind(const shim_python_frames *frames, shim_walk *walk, sd_resource resource,
                            uint32_t *inner, uint32_t *callers) {
  bool is_object = resource == SD_RESOURCE_PYTHON_OBJECTS;
  interleaving both = start_interleaving(frames, walk);
  uint32_t count = pass_evaluator(&both, frames->top, !is_object, inner, SD_STACK_DEPTH);
  walk->cached = NULL;
  *callers =
      find_callers(&both, frames->top, frames->hash, is_object || resource == SD_RESOURCE_HEAP);
  return count;
}

// The frame of the outermost import statement that is under way, from a frame of importlib's.
static uint64_t find_import_statement(const sd_py *py, uint64_t at) {
  uint64_t statement = 0, called = 0;
  for (int depth = 0; at && depth < NATIVE_STEPS_MAX; depth++) {
    sd_py_frame frame;
    at = sd_py_read_frame(py, at, &frame);
    if (!frame.code) continue;
    if (shim_is_importlib_code(py, frame.code)) {
      if (has_run_for_long(py, called)) break;
      statement = at;
    }
    called = frame.code;
  }
  return statement;
}

// Importing a large package allocates from a million stacks, none of which would be seen again. So
// all of it is put down to the import statement, whose callers are Python's alone.
__attribute__((noinline)) static uint32_t import_site(sd_resource resource,
                                                      shim_python_frames *frames, uint64_t at) {
  const sd_py *py = frames->py;
  sd_py_frame frame, caller = {0};
  uint64_t previous = sd_py_read_frame(py, at, &frame);
  while (at == frames->top && previous && !caller.code)
    previous = sd_py_read_frame(py, previous, &caller);
  bool may_be_new_import = caller.code && !shim_is_importlib_code(py, caller.code);
  if (may_be_new_import || !shim_thread.import_callers) {
    frames->top = find_import_statement(py, at);
    if (!frames->top || !shim_stack_has_room(SHIM_PYTHON_WALK_BYTES)) return resource;
    hash_frames(frames, false);
    interleaving both = {py, &(shim_walk){.ended = true}};
    shim_thread.import_callers = find_callers(&both, frames->top, frames->hash, true);
  }
  uint32_t words[SD_SITE_FRAMES] = {resource, shim_thread.import_callers};
  uint64_t key = shim_mix((uint64_t)resource << 32 | shim_thread.import_callers, SHIM_KEY_IMPORT);
  uint32_t site = shim_recall(key);
  return site ? site : shim_remember(key, shim_intern_site(words, SD_SITE_FRAMES));
}

uint32_t shim_python_heap_site(sd_resource resource, shim_caller caller) {
  shim_python_frames frames;
  if (!find_top(&shim_python.py, &frames)) return shim_cached_site(resource, caller, NULL);
  uint64_t importing = hash_frames(&frames, true);
  if (importing) return import_site(resource, &frames, importing);
  shim_thread.import_callers = 0;
  return shim_cached_site(resource, caller, &frames);
}
