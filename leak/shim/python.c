// Finds the interpreter at start-up, and follows the ends of its code objects and of itself.
#include "leak/shim/python.h"

#include <dlfcn.h>
#include <link.h>

shim_python_state shim_python;

// PyTypeObject has these between its PyVarObject and its tp_dealloc: tp_name and two sizes.
enum { WORDS_FROM_SIZE_TO_DEALLOC = 4 };
static void (*next_code_dealloc)(void *code);

static void code_dealloc(void *code) {
  ++*shim_code_generation((uintptr_t)code);
  next_code_dealloc(code);
}

static void follow_code_objects(const sd_py *py) {
  void (**dealloc)(void *) = (void (**)(void *))(py->code_type + py->layout.bytes_size);
  dealloc += WORDS_FROM_SIZE_TO_DEALLOC;
  next_code_dealloc = *dealloc;
  *dealloc = code_dealloc;
}

static uint64_t own_symbol(void *unused, const char *name) {
  return (uintptr_t)dlsym(RTLD_DEFAULT, name);
}

static bool find_functions(shim_python_state *python) {
  python->thread_state = (void *(*)(void))own_symbol(NULL, "PyGILState_GetThisThreadState");
  python->is_finalizing = (int (*)(void))own_symbol(
      NULL, python->py.layout.minor >= 13 ? "Py_IsFinalizing" : "_Py_IsFinalizing");
  void *evaluator = dlsym(RTLD_DEFAULT, "_PyEval_EvalFrameDefault");
  Dl_info module;
  const ElfW(Sym) *symbol = NULL;
  if (!python->thread_state || !python->is_finalizing ||
      !dladdr1(evaluator, &module, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
    return false;
  python->evaluator = (uintptr_t)evaluator;
  python->evaluator_size = symbol->st_size;
  // For a program, dladdr gives argv[0], which may be anything.
  char program[SD_LOGGED_PATH_MAX] = {0};
  SHIM_SYSCALL(SYS_readlinkat, 0, "/proc/self/exe", program, sizeof program - 1);
  python->has_own_module =
      strstr(module.dli_fname, "libpython") || strncmp(basename(program), "python", 6) == 0;
  return true;
}

void shim_python_attach(bool counts_memory) {
  shim_python.py.symbol = own_symbol;
  sd_py_build build = sd_py_identify(&shim_python.py);
  if (build == SD_PY_ABSENT) return;
  if (build != SD_PY_READABLE || !find_functions(&shim_python)) {
    shim_set_flags(build == SD_PY_DEBUG_BUILD ? SD_OWNER_PYTHON_DEBUG : SD_OWNER_PYTHON_UNKNOWN);
    return;
  }
  follow_code_objects(&shim_python.py);
  shim_python.is_readable = true;
  shim_set_flags(SD_OWNER_PYTHON_FRAMES);
  // Its collector finds objects by walking mimalloc's blocks, so nothing may lie before them.
  if (shim_python.py.layout.free_threaded) shim_set_flags(SD_OWNER_PYTHON_FREE_THREADED);
  else if (counts_memory) shim_python_count_objects();
}

// No walk begins once it is finalizing, so it is enough to wait once for those under way.
void shim_python_before_release(void) {
  static _Atomic bool has_waited;
  bool is_finalizing = shim_python.is_finalizing();
  if (SHIM_LIKELY(is_finalizing == SHIM_READ(has_waited))) return;
  if (is_finalizing) shim_wait_for_threads();
  has_waited = is_finalizing;
}
