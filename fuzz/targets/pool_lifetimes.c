// Links: mrt
// Sources: fuzz/targets/pools/program.c fuzz/targets/tuning/memory_host.c
#include "fuzz/targets/pools/program.h"
#include "fuzz/targets/tuning/memory_host.h"

static void choose(mrt_worker_pool_options *options, sd_fuzz_input *input) {
  options->make_host = memory_host_new;
  options->supervised = sd_fuzz_flag(input);
  if (options->supervised) SD_FUZZ_STEP("  and a supervisor");
}

static void set_up(void) {
  static const pool_backend in_memory = {choose, job_crash};
  register_pool_jobs(&in_memory);
}

SD_FUZZ_TARGET(.summary = "pools, their supervisors and their jobs, released in any order",
               .is_sequence = true, .input_bytes_max = 48, .set_up = set_up,
               .run = run_pool_program);
