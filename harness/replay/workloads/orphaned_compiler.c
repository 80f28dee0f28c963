#include "replay/workloads/candidates.h"
#include "replay/workloads/workload.h"

enum { BUILDS = 32 };

// A compiler that is still busy long after the run; it gives up in the end only so that a replay by
// hand leaves nothing for good. For the candidates marked STUBBORN it also ignores SIGTERM.
static const char script[] =
    "while read -r line; do case $line in *STUBBORN*) trap '' TERM;; esac; done <\"$5\"; "
    "exec sleep 60";
static const char *const endless_compiler[] = {"sh", "-c", script, "cc", NULL};

static sd_status run(const sd_arguments *arguments, sd_error *err) {
  mrt_builder_options options = quick_builder_options();
  options.compiler = endless_compiler;
  options.timeout_s = 0.05;
  options.pool.grace_s = 0.01;
  SD_AUTO(mrt_builder) *builder = NULL;
  SD_TRY(mrt_builder_new(&options, &builder, err));
  for (int build = 1; build <= BUILDS; build++) {
    const char *defines[] = {"SCALE=2", build % 2 ? "STUBBORN" : NULL, NULL};
    mrt_trial trial = {vector_kernels, defines};
    sd_status status = mrt_builder_build(builder, &trial, 1, NULL, err);
    if (status == SD_OK) status = expect_outcome(&trial, MRT_BUILD_TIMEOUT, err);
    mrt_trials_clear(&trial, 1);
    SD_TRY(status);
    printf("trial %d: build timeout\n", build);
  }
  return SD_OK;
}

MRT_WORKLOAD("orphaned-compiler", "Many builds time out while their compiler is running", run, NULL)
