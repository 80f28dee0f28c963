#include "runtime/object/backtrace.h"

#include <dlfcn.h>
#include <elfutils/libdwfl.h>
#include <execinfo.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

enum { FRAMES_MAX = 32 };

// libdw is opened on first use, so that a runtime that logs no history neither loads nor needs it.
#define LIBDW_CALLS(X)                                                                             \
  X(dwfl_begin)                                                                                    \
  X(dwfl_linux_proc_find_elf)                                                                      \
  X(dwfl_build_id_find_debuginfo)                                                                  \
  X(dwfl_linux_proc_report)                                                                        \
  X(dwfl_report_begin)                                                                             \
  X(dwfl_report_end)                                                                               \
  X(dwfl_addrmodule)                                                                               \
  X(dwfl_module_addrname)                                                                          \
  X(dwfl_module_nextcu)                                                                            \
  X(dwarf_haspc)                                                                                   \
  X(dwarf_getsrc_die)                                                                              \
  X(dwarf_linesrc)                                                                                 \
  X(dwarf_lineno)

static struct {
#define X(name) __typeof__(name) *(name);
  LIBDW_CALLS(X)
#undef X
} dw;

static Dwfl *open_symbols(void) {
  static Dwfl_Callbacks callbacks;
  void *library = dlopen("libdw.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) return NULL;
  bool complete = true;
#define X(name) complete &= (dw.name = dlsym(library, #name)) != NULL;
  LIBDW_CALLS(X)
#undef X
  if (!complete) return NULL;
  callbacks.find_elf = dw.dwfl_linux_proc_find_elf;
  callbacks.find_debuginfo = dw.dwfl_build_id_find_debuginfo;
  return dw.dwfl_begin(&callbacks);
}

// The symbols of what is mapped now, or NULL.
static Dwfl *current_symbols(void) {
  static Dwfl *symbols;
  if (!symbols) symbols = open_symbols();
  if (!symbols) return NULL;
  dw.dwfl_report_begin(symbols);
  int failure = dw.dwfl_linux_proc_report(symbols, getpid());
  return dw.dwfl_report_end(symbols, NULL, NULL) == 0 && failure == 0 ? symbols : NULL;
}

// dwfl_module_getsrc would need .debug_aranges, which clang leaves out.
static Dwarf_Line *find_line(Dwfl_Module *module, Dwarf_Addr address) {
  Dwarf_Addr bias = 0;
  for (Dwarf_Die *unit = NULL; (unit = dw.dwfl_module_nextcu(module, unit, &bias));)
    if (dw.dwarf_haspc(unit, address - bias) > 0) return dw.dwarf_getsrc_die(unit, address - bias);
  return NULL;
}

static bool print_named(FILE *out, Dwfl *symbols, const char *call) {
  Dwfl_Module *module = dw.dwfl_addrmodule(symbols, (uintptr_t)call);
  const char *function = module ? dw.dwfl_module_addrname(module, (uintptr_t)call) : NULL;
  if (!function) return false;
  Dwarf_Line *entry = find_line(module, (uintptr_t)call);
  int line = 0;
  const char *file =
      entry && dw.dwarf_lineno(entry, &line) == 0 ? dw.dwarf_linesrc(entry, NULL, NULL) : NULL;
  if (file) fprintf(out, "    %s (%s:%d)\n", function, file, line);
  else fprintf(out, "    %s\n", function);
  return true;
}

static void print_offset(FILE *out, const char *call) {
  Dl_info where;
  if (dladdr(call, &where))
    fprintf(out, "    %s+%#tx\n", where.dli_fname, call - (const char *)where.dli_fbase);
  else fprintf(out, "    %p\n", (const void *)call);
}

void mrt_backtrace_print(FILE *out, const void *caller) {
  void *frames[FRAMES_MAX];
  int count = backtrace(frames, FRAMES_MAX);
  int first = 0;
  while (first < count && frames[first] != caller) first++;
  if (first == count) first = 0;
  Dwfl *symbols = current_symbols();
  for (int i = first; i < count; i++) {
    const char *call = (const char *)frames[i] - 1; // a return address may be on the next line
    if (!symbols || !print_named(out, symbols, call)) print_offset(out, call);
  }
}
