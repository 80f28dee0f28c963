// Times a candidate whose work was all optimised away, with a stream's timer.
#include "replay/workloads/workload.h"
#include "runtime/device/stream.h"
#include "runtime/kernel/timing.h"

static const sd_option options[] = {
    {"device", SD_OPTION_TEXT, "DEVICE", "Where to measure: cpu or opencl[:N]", .fallback = "cpu"},
    {0},
};

static sd_status launch_nothing(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  return SD_OK;
}

static sd_status time_empty_candidate(const sd_arguments *arguments, sd_error *err) {
  DLDevice device;
  SD_TRY(mrt_device_parse(sd_option_text(arguments, "device"), &device, err));
  MRT_AUTO mrt_stream *stream = NULL;
  SD_TRY(mrt_stream_new(device, &stream, err));
  SD_TRY(mrt_stream_set(device, stream, err));
  MRT_AUTO mrt_function *candidate = NULL;
  SD_TRY(mrt_function_new(launch_nothing, NULL, &candidate, err));

  mrt_timing timing = MRT_TIMING_DEFAULT;
  timing.min_repeat_ms = 100;
  double seconds = 0;
  printf("timing an empty candidate for at least %d ms\n", timing.min_repeat_ms);
  SD_TRY(mrt_time_function(candidate, device, &timing, NULL, 0, SD_NO_DEADLINE, &seconds, err));
  printf("it takes %g s\n", seconds);
  return SD_OK;
}

MRT_WORKLOAD("zero-time-spin", "Time a function that puts nothing on the device",
             time_empty_candidate, options)
