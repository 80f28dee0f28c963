// options.h: a command's options are described once, in a table. Parsing, --help, the manual and
// the keys of the gate file all come from it.
#pragma once

#include <stdio.h>

#include "base/bytes.h"

typedef enum sd_option_type {
  SD_OPTION_FLAG,
  SD_OPTION_TEXT,
  SD_OPTION_PATH,     // text that names a file or folder
  SD_OPTION_INTEGER,  // from `min` to `max`; a `max` of 0 means no upper limit
  SD_OPTION_DURATION, // seconds, or with a unit; 0 only if `zero_allowed`
  SD_OPTION_CHOICE,   // one of `choices`
  SD_OPTION_REGEX,    // POSIX extended
} sd_option_type;

typedef struct sd_option {
  const char *name; // without the dashes; NULL ends a table
  sd_option_type type;
  const char *value_name; // "FILE"; NULL for a flag
  const char *help;
  const char *fallback; // the default, as a user would type it, or NULL
  bool repeatable;
  bool zero_allowed;
  int64_t min, max;
  const char *const *choices; // ends with NULL
} sd_option;

typedef struct sd_command {
  const char *name;        // "hang", or "fuzz run"
  const char *usage;       // what follows the name and the options: "(-- COMMAND... | --pid PID)"
  const char *summary;     // one line
  const char *description; // paragraphs, or NULL
  const char *examples;    // a command on each line, or NULL
  const sd_option *options;
  size_t operands_max; // words that are not options; SIZE_MAX for any number
  bool takes_command;  // accepts "-- COMMAND..."
} sd_command;

typedef struct sd_given_option {
  const sd_option *option;
  const char *value;
} sd_given_option;

// A parsed command line. Its strings are borrowed from argv.
typedef struct sd_arguments {
  const sd_command *spec;
  const sd_option *common; // options that every command of the program has, or NULL
  sd_given_option *given;
  size_t given_count;
  const char **operands; // ends with NULL
  size_t operand_count;
  const char *const *command; // what follows "--", ending with NULL; NULL if nothing does
  bool help;
} sd_arguments;

// argv[0] is skipped and argv[argc] is NULL. Free *out whatever the status.
SD_MUST_USE sd_status sd_arguments_parse(const sd_command *spec, const sd_option *common, int argc,
                                         char **argv, sd_arguments *out, sd_error *err);
void sd_arguments_free(sd_arguments *arguments);
#define SD_AUTO_ARGUMENTS SD_CLEANUP(sd_arguments_free) sd_arguments

// Whether `value` suits the option. The message does not name the option.
SD_MUST_USE sd_status sd_option_check(const sd_option *option, const char *value, sd_error *err);

// Asking for a name that is in neither table is a bug, and aborts.
bool sd_option_given(const sd_arguments *arguments, const char *name);
// The value given or the fallback; without either NULL, 0 and INFINITY.
const char *sd_option_text(const sd_arguments *arguments, const char *name);
int64_t sd_option_integer(const sd_arguments *arguments, const char *name);
double sd_option_seconds(const sd_arguments *arguments, const char *name);
// The values of a repeatable option by position; NULL past the last.
const char *sd_option_nth(const sd_arguments *arguments, const char *name, size_t index);
