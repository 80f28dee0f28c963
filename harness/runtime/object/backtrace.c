#include "runtime/object/backtrace.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <execinfo.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FRAMES_MAX = 32, KNOWN_MAX = 1024, TEXT_MAX = 512 };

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

static bool describe_by_name(Dwarf_Addr call, char text[TEXT_MAX]) {
  Dwfl *symbols = current_symbols();
  Dwfl_Module *module = symbols ? dw.dwfl_addrmodule(symbols, call) : NULL;
  const char *function = module ? dw.dwfl_module_addrname(module, call) : NULL;
  if (!function) return false;
  Dwarf_Addr bias = 0;
  Dwarf_Die *unit = find_unit(module, call, &bias);
  Dwarf_Line *entry = unit ? dw.dwarf_getsrc_die(unit, call - bias) : NULL;
  const char *file = entry ? dw.dwarf_linesrc(entry, NULL, NULL) : NULL;
  const char *inlined = file ? inlined_at(unit, call - bias) : NULL;
  int line = 0;
  if (file) dw.dwarf_lineno(entry, &line);
  if (inlined)
    snprintf(text, TEXT_MAX, "%s (%s:%d), inlined into %s", inlined, file, line, function);
  else if (file) snprintf(text, TEXT_MAX, "%s (%s:%d)", function, file, line);
  else snprintf(text, TEXT_MAX, "%s", function);
  return true;
}

static void describe_by_offset(const char *call, char text[TEXT_MAX]) {
  Dl_info where;
  if (dladdr(call, &where))
    snprintf(text, TEXT_MAX, "%s+%#tx", where.dli_fname, call - (const char *)where.dli_fbase);
  else snprintf(text, TEXT_MAX, "%p", (const void *)call);
}

// Naming a frame takes up to milliseconds, and a busy object's stacks repeat.
static const char *known_calls[KNOWN_MAX];
static char known_texts[KNOWN_MAX][TEXT_MAX];

static const char *describe(const char *call) {
  size_t slot = 0;
  while (slot < KNOWN_MAX - 1 && known_calls[slot] && known_calls[slot] != call) slot++;
  if (known_calls[slot] != call && !describe_by_name((uintptr_t)call, known_texts[slot]))
    describe_by_offset(call, known_texts[slot]);
  known_calls[slot] = call;
  return known_texts[slot];
}

// Once a library has been unloaded, its addresses may be another's.
static int forget_after_unload(struct dl_phdr_info *info, size_t size, void *unused) {
  static unsigned long long unloads;
  if (info->dlpi_subs != unloads) memset(known_calls, 0, sizeof known_calls);
  unloads = info->dlpi_subs;
  return 1;
}

void mrt_backtrace_print(FILE *out, const void *caller) {
  void *frames[FRAMES_MAX];
  int count = backtrace(frames, FRAMES_MAX);
  int first = 0;
  while (first < count && frames[first] != caller) first++;
  dl_iterate_phdr(forget_after_unload, NULL);
  // A return address may be on the line after the call's.
  for (int i = first < count ? first : 0; i < count; i++)
    fprintf(out, "    %s\n", describe((const char *)frames[i] - 1));
}
