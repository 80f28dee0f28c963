// Links: mrt
// Sources: fuzz/targets/pool/*.c
#include "fuzz/targets/pool/operations.h"

static void run(sd_fuzz_input *input) {
  static const sd_fuzz_operation operations[] = {launch, launch, reset};
  static const sd_fuzz_program program = {operations, SD_COUNT(operations), .steps_max = 3};
  run_on_pool(&program, input);
}

SD_FUZZ_TARGET(.summary = "the thread pool's launches, barriers and resets, in any interleaving",
               .is_sequence = true, .input_bytes_max = 48, .run = run);
