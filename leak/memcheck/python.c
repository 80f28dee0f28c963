#include "leak/memcheck/python.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/file.h"

enum { INTERPRETER_SIZE_MAX = 256 << 20 };

typedef enum interpreter { NOT_PYTHON, WITH_GIL, FREE_THREADED } interpreter;

static bool contains(const sd_buffer *file, const char *text) {
  return memmem(file->data, file->size, text, strlen(text));
}

static interpreter interpreter_named(const char *word) {
  char path[PATH_MAX];
  sd_error err;
  SD_AUTO_BUFFER file = {0};
  if (fnmatch("python*", sd_base_name(word), 0) != 0 ||
      sd_find_program(word, path, &err) != SD_OK ||
      sd_read_file(path, INTERPRETER_SIZE_MAX, &file, &err) != SD_OK || !file.size)
    return NOT_PYTHON;
  // It exports this function, or links to a library such as libpython3.14t.so.1.0.
  return contains(&file, "_Py_DecRefShared") || contains(&file, "t.so.1.0") ? FREE_THREADED
                                                                            : WITH_GIL;
}

// Of a script such as pytest, by its "#!" line.
static interpreter interpreter_of_script(const char *word) {
  char path[PATH_MAX], line[256] = "";
  sd_error err;
  SD_AUTO_FD fd =
      sd_find_program(word, path, &err) == SD_OK ? open(path, O_RDONLY | O_CLOEXEC) : -1;
  if (fd < 0 || read(fd, line, sizeof line - 1) < 2 || strncmp(line, "#!", 2) != 0)
    return NOT_PYTHON;
  line[strcspn(line, "\n")] = '\0';
  interpreter found = NOT_PYTHON;
  for (char *rest = line + 2; rest && found == NOT_PYTHON;)
    found = interpreter_named(strsep(&rest, " \t"));
  return found;
}

void sd_choose_python_allocator(const sd_strings *words, sd_strings *environment,
                                sd_report *report) {
  if (getenv("PYTHONMALLOC")) return;
  interpreter found = NOT_PYTHON;
  for (size_t i = 0; i < words->count && found == NOT_PYTHON; i++) {
    found = interpreter_named(words->items[i]);
    if (found == NOT_PYTHON) found = interpreter_of_script(words->items[i]);
  }
  bool is_named = found != NOT_PYTHON;
  if (!is_named) found = interpreter_named("python3");
  if (found != FREE_THREADED) sd_strings_add(environment, "PYTHONMALLOC=malloc");
  else if (is_named)
    sd_strings_add(&report->notes, "a free-threaded Python keeps its objects where no checker sees "
                                   "them; what native code allocates itself was checked");
}

static bool matches_any(const char *text, const char *const *patterns) {
  for (; text && *patterns; patterns++)
    if (fnmatch(*patterns, text, 0) == 0) return true;
  return false;
}

static bool is_interpreter(const sd_frame *frame) {
  static const char *const files[] = {"python", "python3*", "libpython3*", NULL};
  return frame->module && (matches_any(sd_base_name(frame->module), files) ||
                           strstr(frame->module, "/lib-dynload/"));
}

static bool is_evaluator(const sd_frame *frame) {
  return frame->function && strncmp(frame->function, "_PyEval_Eval", strlen("_PyEval_Eval")) == 0;
}

// What the stack says of why the interpreter was running.
typedef struct occasion {
  const char *module; // of the interpreter; NULL if the error is in other code
  bool for_extension; // other native code called it, with no Python code in between
  bool runs_python, sets_up, makes_text, interns;
} occasion;

static occasion occasion_of(const sd_stack *stack) {
  static const char *const setting_up[] = {"PyImport_Import*", "PyModule_ExecDef", "PyInit_*",
                                           "Py_Initialize*",   "Py_Finalize*",     NULL};
  static const char *const making_text[] = {"*[Uu]nicode*", "Py_CompileString*", "PyRun_String*",
                                            NULL};
  static const char *const interning[] = {"PyUnicode_Intern*", "PyDict_SetItemString",
                                          "PyObject_SetAttrString", NULL};
  occasion seen = {0};
  SD_EACH(frame, &stack->frames) {
    bool is_other_code = sd_frame_is_own_code(frame);
    if (!seen.module && is_other_code) break;
    if (!seen.module && is_interpreter(frame)) seen.module = frame->module;
    seen.runs_python |= is_evaluator(frame);
    seen.for_extension |= is_other_code && !seen.runs_python;
    seen.makes_text |= matches_any(frame->function, making_text) && !seen.runs_python;
    seen.interns |= matches_any(frame->function, interning) && !seen.runs_python;
    seen.sets_up |= matches_any(frame->function, setting_up);
  }
  return seen;
}

// Python never frees all that it and its extensions make as they start. 3.12 and 3.13 also keep
// every name that they intern, and drop the table of them at exit.
static bool is_kept_for_good(occasion seen) {
  static const char *const keep_names[] = {"*python3.1[23]*", NULL};
  bool may_be_name = seen.interns || (seen.makes_text && !seen.for_extension);
  if (may_be_name && matches_any(seen.module, keep_names)) return true;
  return seen.sets_up || (!seen.runs_python && !seen.for_extension);
}

// Some builds of 3.11 multiply a zero's uninitialised digit by 0. Valgrind then distrusts the
// pointer to that number wherever it goes, in forked children too.
static bool comes_from_zero_digit(occasion seen, sd_report *report) {
  static const char note[] = "this build of Python 3.11 uses an uninitialised value harmlessly as "
                             "it starts, so such uses inside the interpreter were left out";
  if (seen.for_extension || !strstr(seen.module, "python3.11")) return false;
  if (seen.sets_up) sd_say_once(&report->notes, "%s", note);
  SD_EACH(known, &report->notes) {
    if (strcmp(*known, note) == 0) return true;
  }
  return false;
}

bool sd_is_pythons_own(const sd_diagnostic *diagnostic, sd_report *report) {
  occasion seen = diagnostic->stacks.count ? occasion_of(diagnostic->stacks.items) : (occasion){0};
  if (!seen.module) return false;
  if (diagnostic->class == SD_DIAGNOSTIC_LOST) return is_kept_for_good(seen);
  bool is_inside = strncmp(diagnostic->checkers_kind, "Uninit", strlen("Uninit")) == 0;
  return is_inside && comes_from_zero_digit(seen, report);
}
