// Whose code a frame is, and which frames identify a stack.
#include <fnmatch.h>

#include "base/file.h"
#include "process/stack.h"

static const char *const python_packages[] = {"*/site-packages/*", "*/dist-packages/*", NULL};

static bool matches_any(const char *text, const char *const *patterns) {
  for (; text && *patterns; patterns++)
    if (fnmatch(*patterns, text, 0) == 0) return true;
  return false;
}

bool sd_frame_is_own_code(const sd_frame *frame) {
  static const char *const system_modules[] = {
      "libc.so*", "libc-[0-9]*", "libpthread*",    "ld-linux*",   "libm.so*",     "libstdc++*",
      "libc++*",  "libgcc_s*",   "libgomp*",       "libomp*",     "libffi*",      "libpython*",
      "python",   "python[23]*", "vgpreload_*",    "lib?san.so*", "libubsan.so*", "libclang_rt*",
      "\\[vdso*", "linux-vdso*", "libshakedown-*", "libcuda.so*", "ld-[0-9]*",    NULL};
  static const char *const system_paths[] = {"/usr/include/*",   "*/include/c++/*",
                                             "*/lib-dynload/*",  "*/compiler-rt/*",
                                             "*/libsanitizer/*", NULL};
  static const char *const python_library[] = {"*/lib/python[23]*", "*/lib64/python[23]*",
                                               "<frozen *", NULL};
  static const char *const checker_functions[] = {"__interceptor_*", "__?san*", "__ubsan*",
                                                  "__sanitizer*", NULL};
  if (frame->python)
    return !matches_any(frame->file, python_library) || matches_any(frame->file, python_packages);
  if (frame->module && matches_any(sd_base_name(frame->module), system_modules)) return false;
  return !matches_any(frame->module, system_paths) && !matches_any(frame->file, system_paths) &&
         !matches_any(frame->function, checker_functions);
}

// Such as a dataclass's __init__, the text of `python -c`, or a compiler's cache, where a file is
// named by a hash.
static bool is_generated(const sd_frame *frame) {
  enum { HASH_LETTERS_MIN = 32 };
  // cloudpickle gives that name to the user's functions that it sends to workers.
  if (frame->file && strcmp(frame->file, "<dynamic-code>") == 0) return false;
  return !frame->file || frame->file[0] == '<' ||
         strspn(sd_base_name(frame->file), "abcdefghijklmnopqrstuvwxyz0123456789") >=
             HASH_LETTERS_MIN;
}

// What pip puts in bin/ for a package's command.
static bool is_launcher(const sd_frame *frame) {
  return fnmatch("*/bin/*", frame->file, 0) == 0 && !strchr(sd_base_name(frame->file), '.') &&
         frame->function && strcmp(frame->function, "<module>") == 0;
}

bool sd_frame_is_users(const sd_frame *frame) {
  // A library with a version in its name was installed, wherever it lies.
  static const char *const installed[] = {"/usr/lib*", "/lib*", "/usr/bin/*", "*.so.[0-9]*", NULL};
  if (!sd_frame_is_own_code(frame)) return false;
  if (frame->python)
    return !is_generated(frame) && !is_launcher(frame) &&
           !matches_any(frame->file, python_packages);
  return frame->function && !matches_any(frame->module, installed) &&
         !matches_any(frame->module, python_packages);
}

// A forked worker has its parent's frames below its own, and a spawned one has not. Which of the
// two multiprocessing starts depends on the version of Python.
static sd_stack without_inherited_frames(const sd_stack *stack) {
  sd_stack view = *stack;
  SD_EACH(frame, &stack->frames) {
    if (frame->python && frame->function && strcmp(frame->function, "_bootstrap") == 0 &&
        frame->file && fnmatch("*/multiprocessing/process.py", frame->file, 0) == 0) {
      view.frames.count = (size_t)(frame - stack->frames.items) + 1;
      break;
    }
  }
  return view;
}

static const sd_frame *innermost(const sd_stack *stack, bool (*wanted)(const sd_frame *)) {
  SD_EACH(frame, &stack->frames) {
    if (wanted(frame)) return frame;
  }
  return NULL;
}

static bool is_python(const sd_frame *frame) { return frame->python; }
static bool is_users_line(const sd_frame *frame) {
  return frame->file && frame->line && sd_frame_is_users(frame);
}
static bool is_named_own_code(const sd_frame *frame) {
  return frame->function && sd_frame_is_own_code(frame);
}
static bool is_own_python(const sd_frame *frame) {
  return frame->python && is_named_own_code(frame);
}
static bool is_own_python_file(const sd_frame *frame) {
  return is_own_python(frame) && !is_generated(frame) && !is_launcher(frame);
}
static bool is_users_python(const sd_frame *frame) {
  return is_own_python(frame) && sd_frame_is_users(frame);
}

const sd_frame *sd_stack_user_frame(const sd_stack *stack) {
  sd_stack view = without_inherited_frames(stack);
  return innermost(&view, is_users_line);
}

const sd_frame *sd_stack_own_frame(const sd_stack *stack) {
  sd_stack view = without_inherited_frames(stack);
  const sd_frame *frame = NULL;
  if (innermost(&view, is_python)) {
    frame = innermost(&view, is_users_line);
    if (!frame) frame = innermost(&view, is_own_python_file);
    if (!frame) frame = innermost(&view, is_own_python);
  }
  if (!frame) frame = innermost(&view, is_named_own_code);
  if (!frame) frame = innermost(&view, is_python);
  return frame || !view.frames.count ? frame : view.frames.items;
}

static uint64_t hash_text(uint64_t hash, const char *text, size_t size) {
  return sd_hash(sd_hash(hash, (sd_bytes){(const uint8_t *)text, size}), sd_bytes_of("\n"));
}

static uint64_t hash_function(uint64_t hash, const sd_frame *frame) {
  const char *name = frame->function ? frame->function : "";
  // Compilers name their copies of a function f.constprop.0 or "f() [clone .isra.0]".
  const char *clone = strstr(name, " [clone");
  return hash_text(hash, name, clone ? (size_t)(clone - name) : strcspn(name, "."));
}

static uint64_t hash_file_and_number(uint64_t hash, const char *path, uint64_t number) {
  const char *name = path ? sd_base_name(path) : "";
  return sd_hash(hash_text(hash, name, strlen(name)),
                 (sd_bytes){(const uint8_t *)&number, sizeof number});
}

// From 3.12 these have no frame of their own.
static bool is_comprehension(const sd_frame *frame) {
  static const char *const names[] = {"<listcomp>", "<setcomp>", "<dictcomp>", NULL};
  return matches_any(frame->function, names);
}

// Of the innermost `depth` frames that are `wanted`.
static uint64_t hash_python_lines(uint64_t hash, const sd_stack *stack,
                                  bool (*wanted)(const sd_frame *), size_t depth) {
  const sd_frame *line = NULL;
  SD_EACH(frame, &stack->frames) {
    if (!depth || !wanted(frame)) continue;
    if (!line) line = frame;
    if (is_comprehension(frame)) continue;
    hash = hash_file_and_number(hash_function(hash, frame), line->file,
                                line->line_hash ? line->line_hash : (uint64_t)line->line);
    line = NULL;
    depth--;
  }
  return hash;
}

// The standard library and packages' native code are left out: they vary with Python's version.
static sd_place python_place(const sd_stack *stack, size_t depth) {
  sd_place place = {.names = SD_HASH_START};
  const sd_frame *python = innermost(stack, is_python);
  size_t native = 0;
  for (const sd_frame *frame = stack->frames.items; frame < python && native < depth; frame++) {
    if (!sd_frame_is_users(frame)) continue;
    place.names = hash_function(place.names, frame);
    native++;
  }
  const sd_frame *own = innermost(stack, is_own_python_file);
  if (!innermost(stack, is_users_python)) {
    place.names = hash_python_lines(place.names, stack, is_own_python, depth);
  } else {
    if (!is_users_python(own))
      place.names = hash_python_lines(place.names, stack, is_own_python_file, 1);
    place.names = hash_python_lines(place.names, stack, is_users_python, depth);
  }
  place.is_named = place.names != SD_HASH_START;
  if (!place.is_named)
    place.fallback = hash_file_and_number(hash_function(SD_HASH_START, python), python->file, 0);
  return place;
}

// Without a module, the offset is an address, which differs in each run. An offset in sh or cat
// differs on each host, and says nothing of the script that ran them.
static bool has_telling_offset(const sd_frame *frame) {
  static const char *const system_tools[] = {"/usr/bin/*", "/bin/*", NULL};
  return frame->module && !matches_any(frame->module, system_tools);
}

sd_place sd_stack_place(const sd_stack *stack, size_t depth) {
  sd_stack view = without_inherited_frames(stack);
  if (innermost(&view, is_python)) return python_place(&view, depth);
  sd_place place = {.names = SD_HASH_START};
  size_t named = 0, nameless = 0;
  SD_EACH(frame, &stack->frames) {
    if (!sd_frame_is_own_code(frame)) continue;
    if (frame->function && named++ < depth) place.names = hash_function(place.names, frame);
    if (!frame->function && has_telling_offset(frame) && nameless++ < depth)
      place.fallback = hash_file_and_number(place.fallback, frame->module, frame->offset);
  }
  place.is_named = named > 0;
  return place;
}
