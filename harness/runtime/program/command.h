// command.h: a command of the mrt program. Each is one file in this folder.
#pragma once

#include "base/program.h"

typedef struct mrt_command {
  sd_command command;
  // SD_INVALID makes the program exit with 2, and any other failure with 1.
  sd_status (*run)(const sd_arguments *arguments, sd_error *err);
} mrt_command;

// Defined by the program's main file.
extern sd_program mrt_program;

#define MRT_REGISTER_COMMAND(variable)                                                             \
  __attribute__((constructor)) static void register_##variable(void) {                             \
    sd_program_add(&mrt_program, &(variable).command);                                             \
  }

// The exit code for what a command returned. It prints the error, if there was one.
static inline int mrt_command_exit_code(const sd_arguments *arguments, sd_status status,
                                        const sd_error *err) {
  if (status == SD_OK) return 0;
  sd_program_print_error(&mrt_program, arguments->spec, err);
  return status == SD_INVALID ? SD_EXIT_USAGE : 1;
}
