// Links: mrt
// Sources: fuzz/targets/pools/program.c
// It has no supervisors, because ASan's allocator may be locked in the child of a threaded process.
#include "fuzz/targets/pools/program.h"

static void choose(mrt_worker_pool_options *options, sd_fuzz_input *input) {
  bool managed = sd_fuzz_flag(input);
  options->make_host = managed ? mrt_managed_host_new : mrt_fork_host_new;
  if (managed) SD_FUZZ_STEP("  and a manager");
}

static void crash(void) { _exit(1); }

static void set_up(void) {
  static const pool_backend in_processes = {choose, crash};
  register_pool_jobs(&in_processes);
}

SD_FUZZ_TARGET(.summary = "pools of real processes, whose workers and managers die",
               .is_sequence = true, .input_bytes_max = 32, .set_up = set_up,
               .run = run_pool_program);
