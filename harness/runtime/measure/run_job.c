#include "runtime/measure/run_job.h"

#include "runtime/defect.h"
#include "runtime/kernel/builtins.h"
#include "runtime/kernel/fill.h"
#include "runtime/measure/compare.h"
#include "runtime/measure/station.h"
#include "runtime/object/registry.h"
#include "runtime/workers/worker.h"

typedef struct run_request {
  sd_bytes artifact;
  const char *entry;
  mrt_array *arguments;
  const mrt_array *outputs;
  bool artifact_is_unfit;
} run_request;

static const mrt_value *fields_of(mrt_value record, size_t count) {
  const mrt_array *array = MRT_VALUE_AS(mrt_array, record);
  return array && array->count == count ? array->items : NULL;
}

static sd_status make_argument(mrt_station *station, const run_request *request, size_t position,
                               mrt_tensor **out, sd_error *err) {
  const mrt_value *fields = fields_of(request->arguments->items[position], MRT_ARGUMENT_FIELDS);
  const mrt_blob *shape = fields ? MRT_VALUE_AS(mrt_blob, fields[MRT_ARGUMENT_SHAPE]) : NULL;
  if (!shape) return sd_fail(err, SD_PROTOCOL, "its description is malformed");
  mrt_layout layout = {fields[MRT_ARGUMENT_DTYPE].dtype, (int)(shape->size / sizeof(int64_t)),
                       (const int64_t *)(const void *)shape->data};
  SD_TRY(station->ops->tensor_new(station, layout, out, err));
  sd_bytes data;
  if (mrt_value_bytes(fields[MRT_ARGUMENT_DATA], &data))
    return mrt_tensor_write(*out, data.data, data.size, station->deadline, err);
  if (request->outputs->count) return mrt_random_fill(*out, position, station->deadline, err);
  return station->ops->fill(station, *out, err);
}

// Puts a tensor on the device in place of each description in `tensors`.
static sd_status make_arguments(mrt_station *station, const run_request *request,
                                mrt_array *tensors, sd_error *err) {
  for (size_t i = 0; i < tensors->count; i++) {
    MRT_AUTO mrt_tensor *tensor = NULL;
    if (make_argument(station, request, i, &tensor, err) != SD_OK)
      return sd_wrap(err, "argument %zu", i);
    SD_TRY(mrt_array_set(tensors, i, mrt_object_value(tensor), err));
  }
  return SD_OK;
}

static sd_status read_output(mrt_station *station, mrt_value output, const mrt_array *tensors,
                             mrt_array *unchecked, sd_error *err) {
  const mrt_value *fields = fields_of(output, MRT_OUTPUT_FIELDS);
  size_t position = fields ? (size_t)fields[MRT_OUTPUT_POSITION].integer : SIZE_MAX;
  if (position >= tensors->count) return sd_fail(err, SD_PROTOCOL, "an output is malformed");
  mrt_tensor *tensor = MRT_VALUE_AS(mrt_tensor, tensors->items[position]);
  MRT_AUTO mrt_blob *got = mrt_blob_new(NULL, tensor->size);
  if (!got) return sd_fail(err, SD_NO_MEMORY, "out of memory reading argument %zu", position);
  SD_TRY(mrt_tensor_read(tensor, got->data, got->size, station->deadline, err));
  sd_bytes expected;
  if (!mrt_value_bytes(fields[MRT_OUTPUT_EXPECTED], &expected))
    return mrt_array_push(unchecked, mrt_object_value(got), err);
  if (mrt_compare_output(tensor->dl.dtype, (sd_bytes){(const uint8_t *)got->data, got->size},
                         expected, station->settings.tolerance, err) == SD_OK)
    return SD_OK;
  return sd_wrap(err, "wrong result in argument %zu", position);
}

static sd_status load_kernel(mrt_station *station, run_request *request, mrt_module **module,
                             mrt_function **kernel, sd_error *err) {
  sd_status status = station->ops->load(station, request->artifact, module, err);
  if (status == SD_OK)
    status = mrt_module_function(*module, request->entry, station->deadline, kernel, err);
  request->artifact_is_unfit =
      status == SD_FAILED || status == SD_INVALID || status == SD_NOT_FOUND;
  return status;
}

static sd_status check_and_time(mrt_station *station, run_request *request,
                                const mrt_array *tensors, mrt_value *result, sd_error *err) {
  MRT_AUTO mrt_module *module = NULL;
  MRT_AUTO mrt_function *kernel = NULL;
  SD_TRY(load_kernel(station, request, &module, &kernel, err));

  MRT_AUTO mrt_array *unchecked = NULL;
  SD_TRY(mrt_array_from(NULL, 0, &unchecked, err));
  if (request->outputs->count)
    SD_TRY(mrt_call(kernel, tensors->items, tensors->count, station->deadline, NULL, err));
  for (size_t i = 0; i < request->outputs->count; i++)
    SD_TRY(read_output(station, request->outputs->items[i], tensors, unchecked, err));

  MRT_AUTO mrt_function *evaluator = NULL;
  MRT_AUTO_VALUE mrt_value samples = {0};
  SD_TRY(station->ops->time_evaluator(station, module, request->entry, &evaluator, err));
  SD_TRY(mrt_call(evaluator, tensors->items, tensors->count, station->deadline, &samples, err));
  mrt_array *fields = NULL;
  SD_TRY(mrt_array_from((mrt_value[]){samples, mrt_object_value(unchecked)}, MRT_RUN_FIELDS,
                        &fields, err));
  *result = mrt_object_value(fields);
  return SD_OK;
}

static sd_status measure(const mrt_invocation *call, run_request *request, mrt_value *result,
                         sd_error *err) {
  MRT_AUTO_STATION station = {0};
  SD_TRY(mrt_station_open(call->args[0].bytes, call->args[1].text, call->deadline, &station, err));
  // A remote tensor holds the device, so the tensors go in a list that ends with this call.
  MRT_AUTO mrt_array *tensors = MRT_DEFECT(UNRELEASED_ARGS) ? mrt_retain(request->arguments) : NULL;
  if (!tensors)
    SD_TRY(mrt_array_from(request->arguments->items, request->arguments->count, &tensors, err));
  SD_TRY(make_arguments(&station, request, tensors, err));
  return check_and_time(&station, request, tensors, result, err);
}

static sd_status run(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  run_request request = {.artifact = call->args[2].bytes,
                         .entry = call->args[3].text,
                         .arguments = MRT_VALUE_AS(mrt_array, call->args[4]),
                         .outputs = MRT_VALUE_AS(mrt_array, call->args[5])};
  sd_status status = measure(call, &request, result, err);
  bool device_is_ruined = status == SD_DEVICE || mrt_devices_faulted();
  if (device_is_ruined && !MRT_DEFECT(STICKY_DEVICE_ERROR)) mrt_worker_retire();
  if (request.artifact_is_unfit) status = err->status = SD_INVALID;
  else if (status == SD_INVALID) status = err->status = SD_FAILED;
  return status;
}

static sd_status device_name(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  MRT_AUTO_STATION station = {0};
  SD_TRY(mrt_station_open(call->args[0].bytes, "", call->deadline, &station, err));
  SD_TRY(station.ops->device_name(&station, result, err));
  if (mrt_value_text(*result)) return SD_OK;
  mrt_value_clear(result);
  const char *type = mrt_device_type_name(station.settings.device.device_type);
  return mrt_value_copy(mrt_text_value(type), result, err);
}

sd_status mrt_register_run_jobs(sd_error *err) {
  static const mrt_signature name_signature = {MRT_DEVICE_NAME_JOB, {{"settings", MRT_BYTES}}};
  static const mrt_signature run_signature = {MRT_RUN_JOB,
                                              {{"settings", MRT_BYTES},
                                               {"folder", MRT_TEXT},
                                               {"artifact", MRT_BYTES},
                                               {"entry", MRT_TEXT},
                                               {"arguments", MRT_OBJECT, &mrt_array_type},
                                               {"outputs", MRT_OBJECT, &mrt_array_type}}};
  SD_TRY(mrt_register_builtins(err));
  SD_TRY(mrt_register_typed(&name_signature, device_name, NULL, err));
  return mrt_register_typed(&run_signature, run, NULL, err);
}
