// The main function of both workload programs: one has the ordinary runtime, one the defect build.
#include "replay/workloads/workload.h"
#include "runtime/defect.h"

static const sd_option common_options[] = {
#ifdef MRT_WITH_DEFECTS
    {"defect", SD_OPTION_TEXT, "ID", .help = "Switch this defect on"},
#endif
    {0},
};

sd_program mrt_program = {
    .name = "mrt-workload",
    .summary = "The workloads of `shakedown replay`.",
    .common = common_options,
};

static sd_status run_workload(const sd_arguments *arguments, sd_error *err) {
#ifdef MRT_WITH_DEFECTS
  const char *defect = sd_option_text(arguments, "defect");
  if (defect) SD_TRY(mrt_defect_select(defect, err));
#endif
  return ((const mrt_command *)arguments->spec)->run(arguments, err);
}

int main(int argc, char **argv) {
  // A killed process loses what it has buffered, and a forked one prints it again.
  setvbuf(stdout, NULL, _IOLBF, 0);
  SD_AUTO_ARGUMENTS arguments = {0};
  int exit_code = 0;
  if (!sd_program_parse(&mrt_program, argc, argv, &arguments, &exit_code)) return exit_code;
  sd_error err;
  return mrt_command_exit_code(&arguments, run_workload(&arguments, &err), &err);
}
