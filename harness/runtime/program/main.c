#include "runtime/program/command.h"

sd_program mrt_program = {
    .name = "mrt",
    .summary = "A measurement runtime that speaks Apache TVM's RPC protocols.",
};

int main(int argc, char **argv) {
  SD_AUTO_ARGUMENTS arguments = {0};
  int exit_code = 0;
  if (!sd_program_parse(&mrt_program, argc, argv, &arguments, &exit_code)) return exit_code;
  sd_error err;
  sd_status status = ((const mrt_command *)arguments.spec)->run(&arguments, &err);
  return mrt_command_exit_code(&arguments, status, &err);
}
