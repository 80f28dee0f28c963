// Registers a cost model as a closure over its weights, and calls it from another scope.
#include "replay/workloads/workload.h"
#include "runtime/object/registry.h"

typedef struct weights {
  mrt_object object;
  double per_flop, per_byte;
} weights;

static const mrt_type weights_type = {.name = "weights"};

static sd_status predict_cost(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  const weights *model = (const weights *)call->environment;
  *result =
      mrt_float_value(model->per_flop * call->args[0].real + model->per_byte * call->args[1].real);
  return SD_OK;
}

static sd_status register_cost_model(sd_error *err) {
  static const mrt_signature signature = {"model.predict",
                                          {{"flops", MRT_FLOAT}, {"bytes", MRT_FLOAT}}};
  weights *model = mrt_object_new(&weights_type, sizeof *model);
  if (!model) return sd_fail(err, SD_NO_MEMORY, "out of memory for the weights");
  model->per_flop = 0.25;
  model->per_byte = 2;
  sd_status status = mrt_register_typed(&signature, predict_cost, model, err);
  mrt_release(model);
  return status;
}

static sd_status use_cost_model(const sd_arguments *arguments, sd_error *err) {
  SD_TRY(register_cost_model(err));
  const mrt_value work[] = {mrt_int_value(4096), mrt_int_value(512)};
  mrt_value cost;
  SD_TRY(mrt_registry_call("model.predict", work, SD_COUNT(work), SD_NO_DEADLINE, &cost, err));
  printf("predicted cost %g\n", cost.real);
  mrt_registry_clear();
  return SD_OK;
}

MRT_WORKLOAD("signature-dangling-closure",
             "Call a registered closure after the scope that registered it has ended",
             use_cost_model, NULL)
