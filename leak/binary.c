#include "leak/binary.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <gelf.h>
#include <stdbool.h>

#include "base/scope.h"

static bool has_interpreter(Elf *elf) {
  GElf_Phdr header;
  for (int i = 0; gelf_getphdr(elf, i, &header); i++)
    if (header.p_type == PT_INTERP) return true;
  return false;
}

static bool names_sanitizer(Elf *elf, Elf_Scn *section) {
  GElf_Shdr header;
  if (!gelf_getshdr(section, &header)) return false;
  Elf_Data *data = header.sh_type == SHT_DYNSYM ? elf_getdata(section, NULL) : NULL;
  GElf_Sym symbol;
  for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
    const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
    bool only_asks = symbol.st_shndx == SHN_UNDEF && GELF_ST_BIND(symbol.st_info) == STB_WEAK;
    if (name && !only_asks && fnmatch("__[atml]san_init", name, 0) == 0) return true;
  }
  return false;
}

static sd_binary_kind inspect(Elf *elf) {
  if (!elf || elf_kind(elf) != ELF_K_ELF) return SD_BINARY_ORDINARY;
  for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section))
    if (names_sanitizer(elf, section)) return SD_BINARY_SANITIZED;
  return has_interpreter(elf) ? SD_BINARY_ORDINARY : SD_BINARY_STATIC;
}

sd_binary_kind sd_binary_inspect(const char *path) {
  SD_AUTO_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return SD_BINARY_ORDINARY;
  elf_version(EV_CURRENT);
  Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
  sd_binary_kind kind = inspect(elf);
  elf_end(elf);
  return kind;
}
