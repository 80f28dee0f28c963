#include "process/name.h"

#include "base/file.h"

enum { KERNEL_NAME_MAX = 15 };

static bool is_python(const char *name) { return strncmp(name, "python", strlen("python")) == 0; }

const char *sd_python_program(const sd_strings *command) {
  if (!command->count || !is_python(sd_base_name(command->items[0]))) return NULL;
  for (size_t i = 1; i < command->count; i++) {
    const char *word = command->items[i];
    if (word[0] != '-') return sd_base_name(word);
    if (word[1] == '-') {
      i += strcmp(word, "--check-hash-based-pycs") == 0;
      continue;
    }
    // Letters may be run together, up to the first that takes a value.
    const char *letter = word + strcspn(word, "cmWX");
    if (!word[1] || *letter == 'c') break;
    if (!*letter) continue;
    const char *value = letter + 1;
    if (!*value && ++i < command->count) value = command->items[i];
    if (*letter == 'm') return *value ? value : NULL;
  }
  return NULL;
}

char *sd_name_process(const sd_strings *command, const char *kernel_name) {
  // The command has the whole of a name that the kernel cut, unless the process renamed itself.
  const char *name = command->count ? sd_base_name(command->items[0]) : kernel_name;
  if (strncmp(name, kernel_name, KERNEL_NAME_MAX) != 0) name = kernel_name;
  const char *program = is_python(name) ? sd_python_program(command) : NULL;
  return program ? sd_format("%s %s", name, program) : sd_copy_text(name);
}
