#include "runtime/object/backtrace.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <execinfo.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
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
  X(dwarf_getscopes)                                                                               \
  X(dwarf_tag)                                                                                     \
  X(dwarf_diename)                                                                                 \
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

// dwfl_module_addrdie would need .debug_aranges, which clang leaves out.
static Dwarf_Die *find_unit(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias) {
  Dwarf_Die *unit = NULL;
  while ((unit = dw.dwfl_module_nextcu(module, unit, bias)))
    if (dw.dwarf_haspc(unit, address - *bias) > 0) break;
  return unit;
}

// The innermost inlined function at `address`, which is the one that its line belongs to.
static const char *inlined_at(Dwarf_Die *unit, Dwarf_Addr address) {
  Dwarf_Die *scopes = NULL;
  const char *name = NULL;
  int count = dw.dwarf_getscopes(unit, address, &scopes);
  for (int i = 0; i < count && !name; i++)
    if (dw.dwarf_tag(&scopes[i]) == DW_TAG_inlined_subroutine) name = dw.dwarf_diename(&scopes[i]);
  free(scopes);
  return name;
}

static bool print_named(FILE *out, Dwfl *symbols, Dwarf_Addr call) {
  Dwfl_Module *module = dw.dwfl_addrmodule(symbols, call);
  const char *function = module ? dw.dwfl_module_addrname(module, call) : NULL;
  if (!function) return false;
  Dwarf_Addr bias = 0;
  Dwarf_Die *unit = find_unit(module, call, &bias);
  Dwarf_Line *entry = unit ? dw.dwarf_getsrc_die(unit, call - bias) : NULL;
  const char *inlined = entry ? inlined_at(unit, call - bias) : NULL;
  const char *file = entry ? dw.dwarf_linesrc(entry, NULL, NULL) : NULL;
  int line = 0;
  fprintf(out, "    %s", inlined ? inlined : function);
  if (file && dw.dwarf_lineno(entry, &line) == 0) fprintf(out, " (%s:%d)", file, line);
  if (inlined) fprintf(out, ", inlined into %s", function);
  fputc('\n', out);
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
    if (!symbols || !print_named(out, symbols, (uintptr_t)call)) print_offset(out, call);
  }
}
