#include "process/symbols.h"

#include <ctype.h>
#include <dwarf.h>
#include <sys/auxv.h>

#include "process/maps.h"

struct sd_symbols {
  Dwfl *dwfl;
  bool skips_system_lines;
};

// From the C++ ABI, whose header is not C.
char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

char *sd_demangle(const char *name) {
  if (!name) return NULL;
  // A symbol may carry a version, as in read@@GLIBC_2.2.5.
  SD_AUTO_FREE char *bare = sd_format("%.*s", (int)strcspn(name, "@"), name);
  static const char *const copies[] = {".constprop.", ".isra.", ".part.",
                                       ".lto_priv.",  ".llvm.", ".cold"};
  for (size_t i = 0; i < SD_COUNT(copies); i++) {
    char *suffix = strstr(bare, copies[i]);
    if (suffix && !isalpha((unsigned char)suffix[strlen(copies[i])])) *suffix = '\0';
  }
  char *plain = strncmp(bare, "_Z", 2) == 0 ? __cxa_demangle(bare, NULL, NULL, NULL) : NULL;
  return plain ? plain : SD_MOVE(bare);
}

static const char vdso_name[] = "[vdso]";

// A thread that spins on the clock is mostly in the vDSO. That has no file, but ours is the same.
static int find_elf(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                    char **file_name, Elf **elf) {
  if (strcmp(name, vdso_name) != 0)
    return dwfl_linux_proc_find_elf(module, user, name, base, file_name, elf);
  Elf64_Ehdr *head = (Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
  if (head) *elf = elf_memory((char *)head, head->e_shoff + head->e_shnum * sizeof(Elf64_Shdr));
  return -1;
}

static void report_vdso(Dwfl *dwfl, sd_bytes maps) {
  SD_AUTO_FREE char *copy = sd_format("%.*s", (int)maps.size, (const char *)maps.data);
  sd_mapping mapping;
  for (const char *text = copy; sd_parse_mapping(&text, &mapping);)
    if (strcmp(mapping.path, vdso_name) == 0)
      dwfl_report_module(dwfl, vdso_name, mapping.start, mapping.end);
}

sd_symbols *sd_symbols_open(sd_bytes maps) {
  static const Dwfl_Callbacks callbacks = {.find_elf = find_elf,
                                           .find_debuginfo = dwfl_standard_find_debuginfo};
  sd_symbols *symbols = sd_alloc(1, sizeof *symbols);
  symbols->dwfl = sd_must(dwfl_begin(&callbacks));
  FILE *text = maps.size ? fmemopen((void *)maps.data, maps.size, "r") : NULL;
  if (text) {
    dwfl_linux_proc_maps_report(symbols->dwfl, text);
    fclose(text);
    report_vdso(symbols->dwfl, maps);
  }
  dwfl_report_end(symbols->dwfl, NULL, NULL);
  return symbols;
}

void sd_symbols_free(sd_symbols *symbols) {
  if (!symbols) return;
  dwfl_end(symbols->dwfl);
  free(symbols);
}

void sd_symbols_skip_system_lines(sd_symbols *symbols) { symbols->skips_system_lines = true; }

Dwfl *sd_symbols_dwfl(sd_symbols *symbols) { return symbols->dwfl; }

// clang writes no .debug_aranges, without which libdw 0.188 finds no unit, or the wrong one.
static Dwarf_Die *find_unit(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias) {
  Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);
  if (unit && dwarf_haspc(unit, address - *bias) == 1) return unit;
  for (unit = dwfl_module_nextcu(module, NULL, bias); unit;
       unit = dwfl_module_nextcu(module, unit, bias))
    if (dwarf_haspc(unit, address - *bias) == 1) return unit;
  return NULL;
}

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

static const char *function_name(Dwarf_Die *die) {
  Dwarf_Attribute attribute;
  const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
  return name ? name : dwarf_diename(die);
}

// Appends the inlined calls at `pc`, and moves frame's file and line to where the last was made.
static void add_inlined_frames(Dwarf_Die *unit, Dwarf_Addr pc, sd_frame *frame, sd_stack *stack) {
  SD_AUTO_FREE Dwarf_Die *innermost = NULL;
  SD_AUTO_FREE Dwarf_Die *scopes = NULL;
  // dwarf_getscopes goes on from an inlined call to its definition, not to its caller.
  if (dwarf_getscopes(unit, pc, &innermost) <= 0) return;
  int count = dwarf_getscopes_die(innermost, &scopes);
  Dwarf_Files *files = NULL;
  if (dwarf_getsrcfiles(unit, &files, NULL) != 0) files = NULL;
  for (int i = 0; i < count && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++) {
    if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine) continue;
    SD_AUTO_FREE char *name = sd_demangle(function_name(&scopes[i]));
    sd_frame inlined = *frame;
    inlined.function = name;
    inlined.inlined = true;
    sd_stack_add_frame(stack, &inlined);
    frame->file =
        (char *)dwarf_filesrc(files, number_attribute(&scopes[i], DW_AT_call_file), NULL, NULL);
    frame->line = (int)number_attribute(&scopes[i], DW_AT_call_line);
  }
}

void sd_symbols_resolve(sd_symbols *symbols, uint64_t address, bool is_return_address,
                        sd_stack *stack) {
  if (is_return_address) address--;
  Dwarf_Addr start = 0, end = 0;
  Dwfl_Module *module = dwfl_addrmodule(symbols->dwfl, address);
  const char *path = dwfl_module_info(module, NULL, &start, &end, NULL, NULL, NULL, NULL);
  if (!module || address < start || address >= end) {
    sd_stack_add_frame(stack, &(sd_frame){.offset = address});
    return;
  }
  GElf_Off into_symbol = 0;
  GElf_Sym symbol;
  SD_AUTO_FREE char *name =
      sd_demangle(dwfl_module_addrinfo(module, address, &into_symbol, &symbol, NULL, NULL, NULL));
  // In stripped code the nearest symbol may be a label with no size, which names something else.
  bool named = name && into_symbol < symbol.st_size;
  sd_frame frame = {
      .function = named ? name : NULL, .module = (char *)path, .offset = address - start};
  Dwarf_Addr bias = 0;
  bool skipped = symbols->skips_system_lines && !sd_frame_is_own_code(&frame);
  Dwarf_Die *unit = skipped ? NULL : find_unit(module, address, &bias);
  if (unit) {
    Dwarf_Line *line = dwarf_getsrc_die(unit, address - bias);
    frame.file = (char *)dwarf_linesrc(line, NULL, NULL);
    dwarf_lineno(line, &frame.line);
    add_inlined_frames(unit, address - bias, &frame, stack);
  }
  sd_stack_add_frame(stack, &frame);
}
