// Picks a way to copy a tensor, round after round. The last way never suits the tensor.
#include "replay/workloads/workload.h"
#include "runtime/device/memory.h"
#include "runtime/kernel/contest.h"

enum { ROUNDS = 100, ELEMENTS = 16001, VECTOR_WIDTH = 16 };

static const sd_option options[] = {
    {"device", SD_OPTION_TEXT, "DEVICE", "Where to measure: cpu or opencl[:N]", .fallback = "cpu"},
    {0},
};

static sd_status plain_copy(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  return mrt_tensor_copy(MRT_VALUE_AS(mrt_tensor, call->args[0]),
                         MRT_VALUE_AS(mrt_tensor, call->args[1]), NULL, call->deadline, err);
}

static sd_status vector_copy(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  if (MRT_VALUE_AS(mrt_tensor, call->args[0])->shape[0] % VECTOR_WIDTH != 0)
    return sd_fail(err, SD_FAILED, "the length is not a multiple of %d", VECTOR_WIDTH);
  return plain_copy(call, result, err);
}

static sd_status pick_repeatedly(const sd_arguments *arguments, sd_error *err) {
  const mrt_layout row = {MRT_FLOAT32, 1, (const int64_t[]){ELEMENTS}};
  mrt_contest contest = {.arguments = (const mrt_layout[]){row, row},
                         .argument_count = 2,
                         .timing = MRT_TIMING_DEFAULT};
  contest.timing.min_repeat_ms = 2;
  SD_TRY(mrt_device_parse(sd_option_text(arguments, "device"), &contest.device, err));
  MRT_AUTO mrt_function *plain = NULL;
  MRT_AUTO mrt_function *vector = NULL;
  SD_TRY(mrt_function_new(plain_copy, NULL, &plain, err));
  SD_TRY(mrt_function_new(vector_copy, NULL, &vector, err));

  for (int round = 1; round <= ROUNDS; round++) {
    mrt_entrant entrants[] = {{"plain", plain}, {"vector", vector}};
    mrt_entrant *winner = NULL;
    SD_TRY(mrt_contest_run(&contest, entrants, SD_COUNT(entrants), SD_NO_DEADLINE, &winner, err));
    if (!winner) return sd_fail(err, SD_FAILED, "%s", entrants[0].error.message);
    const char *why = entrants[1].error.message;
    printf("trial %d: %s wins with %.2f us; vector: %.*s\n", round, winner->name,
           winner->seconds * 1e6, (int)strcspn(why, "\n"), why);
  }
  return SD_OK;
}

MRT_WORKLOAD("failed-candidate-pins-buffers", "Repeat a tuning round whose last candidate fails",
             pick_repeatedly, options)
