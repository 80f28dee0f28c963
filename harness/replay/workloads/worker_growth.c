#include "replay/workloads/candidates.h"
#include "replay/workloads/workload.h"
#include "runtime/measure/build_job.h"
#include "runtime/object/registry.h"
#include "runtime/workers/worker.h"

enum { BATCHES = 32, BATCH_SIZE = 2 };

// Its weights are built in, so that each artifact is about as large as a real operator's.
static const char kernel[] = "const float weights[1 << 16] = {SCALE};\n"
                             "MRT_KERNEL(main) { *(float *)MRT_DATA(0) *= *weights; return 0; }\n";

// Stands for a compiler whose passes cache what they have built, and never evict it: pairs of a
// source and its artifact. Only the end of the worker bounds it.
static sd_status compile_with_cache(const mrt_invocation *call, mrt_value *artifact,
                                    sd_error *err) {
  mrt_array *cache = mrt_worker_store();
  for (size_t i = 0; i < cache->count; i++) {
    const mrt_value *pair = MRT_VALUE_AS(mrt_array, cache->items[i])->items;
    if (strcmp(mrt_value_text(pair[0]), mrt_value_text(call->args[0])) == 0)
      return mrt_value_copy(pair[1], artifact, err);
  }
  SD_TRY(mrt_registry_call(MRT_COMPILE_C, call->args, call->count, call->deadline, artifact, err));
  MRT_AUTO mrt_array *entry = NULL;
  SD_TRY(mrt_array_from((mrt_value[]){call->args[0], *artifact}, 2, &entry, err));
  return mrt_array_push(cache, mrt_object_value(entry), err);
}

static sd_status build_batch(mrt_builder *builder, int batch, sd_error *err) {
  char scales[BATCH_SIZE][32];
  const char *defines[BATCH_SIZE][2] = {0};
  mrt_trial trials[BATCH_SIZE];
  for (int i = 0; i < BATCH_SIZE; i++) {
    snprintf(scales[i], sizeof scales[i], "SCALE=%d", 100 + batch * BATCH_SIZE + i);
    defines[i][0] = scales[i];
    trials[i] = (mrt_trial){kernel, defines[i]};
  }
  sd_status status = mrt_builder_build(builder, trials, BATCH_SIZE, NULL, err);
  for (int i = 0; i < BATCH_SIZE && status == SD_OK; i++)
    status = expect_outcome(&trials[i], MRT_PENDING, err);
  mrt_trials_clear(trials, BATCH_SIZE);
  return status;
}

static sd_status run(const sd_arguments *arguments, sd_error *err) {
  mrt_builder_options options = quick_builder_options();
  options.compile_function = "compile_with_cache";
  MRT_AUTO mrt_function *compile = NULL;
  SD_TRY(mrt_function_new(compile_with_cache, NULL, &compile, err));
  SD_TRY(mrt_register(options.compile_function, compile, err));
  options.pool.workers = BATCH_SIZE;
  SD_AUTO(mrt_builder) *builder = NULL;
  SD_TRY(mrt_builder_new(&options, &builder, err));
  for (int batch = 1; batch <= BATCHES; batch++) {
    SD_TRY(build_batch(builder, batch, err));
    printf("trial %d: built %d new candidates\n", batch, BATCH_SIZE);
  }
  return SD_OK;
}

MRT_WORKLOAD("worker-growth", "One builder compiles many batches of distinct candidates", run, NULL)
