// program.h: a program made of commands: choosing one, --help, --version and --manual.
#pragma once

#include "base/options.h"

enum { SD_EXIT_USAGE = 2, SD_COMMANDS_MAX = 64 };

typedef struct sd_program {
  const char *name;
  const char *summary;
  const char *epilogue;                        // ends the program's --help, or NULL
  const sd_option *common;                     // options of every command, or NULL
  const sd_command *commands[SD_COMMANDS_MAX]; // in order of name
  size_t command_count;
} sd_program;

void sd_program_add(sd_program *program, const sd_command *command);

// Parses the whole command line. On true, out->spec is the command to run. On false, the help, the
// version or a usage error has been printed, and main returns *exit_code. Free *out either way.
bool sd_program_parse(const sd_program *program, int argc, char **argv, sd_arguments *out,
                      int *exit_code);

// Writes "PROGRAM COMMAND: MESSAGE" to standard error.
void sd_program_print_error(const sd_program *program, const sd_command *command,
                            const sd_error *err);

const char *sd_version(void);
