// Links: mrt
// The built-in matrix product, with a real compiler and real workers.
#include "base/file.h"
#include "fuzz/support/target.h"
#include "runtime/measure/tuning/search.h"

static bool go_on(void *context, const mrt_trial *trial) { return true; }

static void search_and_check(sd_fuzz_input *input) {
  static const char *const tiles[] = {"TILE_I=1", "TILE_I=2", "TILE_I=0"};
  int size = 1 + (int)sd_fuzz_below(input, 4);
  size_t tile = sd_fuzz_below(input, SD_COUNT(tiles));
  mrt_search_options options = {mrt_builder_defaults(), mrt_runner_defaults(), .trials_max = 1,
                                .batch_size = 1, .progress = {go_on}};
  options.builder.compiler = (const char *const[]){"cc", "-nostdlib", NULL};
  options.builder.pool.workers = 1;
  options.builder.timeout_s = options.runner.timeout_s = 3600;
  options.builder.pool.make_host = options.runner.pool.make_host = mrt_fork_host_new;
  options.runner.pool.supervised = false;
  options.runner.flush_cache = sd_fuzz_flag(input);
  options.seed = sd_fuzz_byte(input);
  SD_FUZZ_STEP("measure a product of %d rows, with %s", size, tiles[tile]);
  MRT_AUTO_PROBLEM problem = {0};
  MRT_AUTO_SEARCH search = {0};
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_problem_matmul(&problem, kDLCPU, size, &err), &err);
  SD_FUZZ_REQUIRE_OK(mrt_space_set(&problem.space, tiles[tile], &err), &err);
  SD_FUZZ_REQUIRE_OK(mrt_search_run(&problem, &options, &search, &err), &err);
  const mrt_trial *trial = search.trials;
  const char *message = mrt_trial_message(trial);
  SD_FUZZ_REQUIRE(tile == 2 ? trial->outcome == MRT_BUILD_ERROR && strstr(message, "tile is empty")
                            : trial->outcome == MRT_MEASURED && problem.expected,
                  "wrong-result", "a product with %s ended as %s: %s", tiles[tile],
                  mrt_outcome_name(trial->outcome), message);
}

static void run(sd_fuzz_input *input) {
  char root[PATH_MAX], folder[PATH_MAX];
  sd_error err;
  if (sd_path(root, &err, "%s", sd_temp_root()) != SD_OK ||
      sd_make_temp_dir("mrt-fuzz", folder, &err) != SD_OK)
    sd_fuzz_cannot_run("%s", err.message);
  setenv("TMPDIR", folder, 1);
  search_and_check(input);
  setenv("TMPDIR", root, 1);
  SD_FUZZ_REQUIRE(rmdir(folder) == 0, "file-growth", "a search left temporary files");
}

static void set_up(void) {
  char path[PATH_MAX];
  sd_error err;
  if (sd_find_program("cc", path, &err) != SD_OK) sd_fuzz_cannot_run("%s", err.message);
}

SD_FUZZ_TARGET(.summary = "one candidate through a real compiler, builder and runner",
               .is_sequence = true, .input_bytes_max = 4, .set_up = set_up, .run = run);
