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
  if (!shim_is_module_code(py, code)) return false;
  uint64_t key = shim_mix(shim_code_identity(code), SHIM_KEY_FIRST_EPOCH);
  uint32_t now = SHIM_READ(shim_shared->epoch), first = shim_recall(key);
  if (!first) first = shim_remember(key, now);
  return now - first > shim_shared->import_epochs;
}

// A frame's fields as they lie in memory. Decoding them would take longer than the allocation.
typedef struct raw_frame {
  uint64_t previous, code, identity;
} raw_frame;

__attribute__((always_inline)) static inline uint64_t word_at(const sd_py *checked,
                                                              uint64_t address) {
  return checked ? sd_py_pointer(checked, address) : *(const uint64_t *)address;
}

// The instruction is an int before 3.11, and then a pointer, of which as much is enough.
__attribute__((always_inline)) static inline raw_frame
read_raw(const sd_py *checked, const sd_py_layout *at, uint64_t frame) {
  enum { REFERENCE_TAGS = 3 };
  uint64_t code = word_at(checked, frame + at->frame_code) & ~(uint64_t)REFERENCE_TAGS;
  uint32_t instruction = (uint32_t)word_at(checked, frame + at->frame_instruction);
  return (raw_frame){word_at(checked, frame + at->frame_previous), code,
                     shim_code_identity(code) + instruction * SHIM_SPREAD};
}

static uint64_t hash_frames(const sd_py *py, uint64_t at) {
  uint64_t hash = 0, power = 1;
  for (int depth = 0; at && depth < FRAMES_MAX; depth++, power *= HASH_BASE) {
    raw_frame frame = read_raw(py, &py->layout, at);
    hash += frame.identity * power;
    at = frame.previous;
  }
  return hash;
}

// The same for every allocation, so without checks. It stops at a frame of importlib's, and returns
// that; or else 0.
static inline uint64_t hash_frames_until_import(shim_python_frames *frames) {
  const sd_py_layout layout = shim_python.py.layout;
  const uint64_t importlib = SHIM_READ(shim_importlib_file);
  uint64_t hash = 0, power = 1, at = frames->top;
  for (int depth = 0; at && depth < FRAMES_MAX; depth++, power *= HASH_BASE) {
    raw_frame frame = read_raw(NULL, &layout, at);
    // A marker has None for its code, which lies among the interpreter's other data.
    if (frame.code && word_at(NULL, frame.code + layout.code_file) == importlib) return at;
    hash += frame.identity * power;
    at = frame.previous;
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
  out->frames.hash = hash_frames(&out->py, out->frames.top);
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
// A library's frame then stands for its callers alone, or their chains would multiply as before.
static uint32_t store_callers(new_callers *fresh, uint32_t callers, bool thins) {
  while (fresh->count) {
    uint32_t frame = fresh->frames[--fresh->count];
    uint64_t key = frame & IS_PYTHON ? fresh->keys[--fresh->key_count] : 0;
    bool is_left_out = thins && callers && (!key || frame & SHIM_IN_LIBRARY);
    uint32_t words[SD_CALLERS_WORDS] = {frame % SD_RECORD_WORDS, callers};
    if (!is_left_out) callers = shim_intern(words, SD_CALLERS_WORDS);
    if (key) shim_remember(key, callers);
    if (is_left_out && !fresh->count) return shim_intern(words, SD_CALLERS_WORDS);
  }
  return callers;
}

// `both` is past the evaluator of the frame `at`, and `hash` is that of the frames from there on.
static uint32_t find_callers(interleaving *both, uint64_t at, uint64_t hash, bool may_thin) {
  new_callers fresh;
  fresh.count = fresh.key_count = 0;
  uint32_t known = 0;
  bool thins = may_thin && sd_shared_sixteenths_full(shim_shared) >= SD_SIXTEENTHS_CROWDED;
  for (int depth = 0; at && depth < FRAMES_MAX; depth++) {
    sd_py_frame frame;
    uint64_t identity = read_raw(both->py, &both->py->layout, at).identity;
    at = sd_py_read_frame(both->py, at, &frame);
    if (frame.code) {
      // Different native calls between the same Python frames nearly always differ in depth.
      uint64_t key =
          shim_mix(hash + thins, (uintptr_t)both->walk->frame.return_at ^ both->walk->version);
      known = thins && !fresh.count ? 0 : shim_recall(key);
      if (known) break;
      fresh.keys[fresh.key_count++] = key;
      fresh.frames[fresh.count++] = shim_name_frame(both->py, &frame) | IS_PYTHON;
    }
    hash = (hash - identity) * HASH_BASE_INVERSE;
    uint32_t room = NATIVE_CALLERS_MAX - (fresh.count - fresh.key_count);
    if (frame.entry)
      fresh.count += pass_evaluator(both, at, false, &fresh.frames[fresh.count],
                                    room < SD_STACK_DEPTH ? room : SD_STACK_DEPTH);
  }
  return store_callers(&fresh, known, thins);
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

// Whether the frame of importlib's at `import` has called a module that has run for long.
static bool import_is_the_program(const sd_py *py, uint64_t at, uint64_t import) {
  uint64_t called = 0;
  while (at && at != import) {
    raw_frame frame = read_raw(NULL, &py->layout, at);
    if (shim_is_module_code(py, frame.code)) called = frame.code;
    at = frame.previous;
  }
  return has_run_for_long(py, called);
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

// An import first allocates in the function of importlib's that its statement called.
static bool may_begin_import(const sd_py *py, uint64_t top, uint64_t import) {
  if (top != import) return false;
  sd_py_frame frame = {0};
  for (uint64_t at = read_raw(NULL, &py->layout, top).previous; at && !frame.code;)
    at = sd_py_read_frame(py, at, &frame);
  if (!frame.code || shim_is_importlib_code(py, frame.code)) return false;
  uint64_t caller = frame.code + (uint32_t)frame.instruction * SHIM_SPREAD;
  bool is_new = caller != shim_thread.last_importer;
  shim_thread.last_importer = caller;
  return is_new;
}

// Importing a large package allocates from a million stacks, none of which would be seen again. So
// all of it is put down to the import statement, whose callers are Python's alone.
static uint32_t import_site(sd_resource resource, uint64_t top, uint64_t import) {
  const sd_py *py = &shim_python.py;
  if (may_begin_import(py, top, import) || !shim_thread.import_callers) {
    uint64_t statement = find_import_statement(py, import);
    if (!statement || !shim_stack_has_room(SHIM_PYTHON_WALK_BYTES)) return resource;
    interleaving both = {py, &(shim_walk){.ended = true}};
    shim_thread.import_callers = find_callers(&both, statement, hash_frames(py, statement), true);
  }
  uint32_t words[SD_SITE_FRAMES] = {resource, shim_thread.import_callers};
  uint64_t key = shim_mix((uint64_t)resource << 32 | shim_thread.import_callers, SHIM_KEY_IMPORT);
  uint32_t site = shim_recall(key);
  return site ? site : shim_remember(key, shim_intern_site(words, SD_SITE_FRAMES));
}

uint32_t shim_python_heap_site(sd_resource resource, shim_caller caller) {
  const sd_py *py = &shim_python.py;
  shim_python_frames frames;
  if (!find_top(py, &frames)) return shim_cached_site(resource, caller, NULL);
  uint64_t import = hash_frames_until_import(&frames);
  if (import && !import_is_the_program(py, frames.top, import))
    return import_site(resource, frames.top, import);
  if (import) frames.hash = hash_frames(py, frames.top);
  shim_thread.import_callers = 0;
  return shim_cached_site(resource, caller, &frames);
}
