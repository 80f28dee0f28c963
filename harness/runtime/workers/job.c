#include "runtime/workers/job.h"

#include <assert.h>

#include "runtime/workers/message.h"

sd_status mrt_request_encode(const char *function, const mrt_value *args, size_t count,
                             const char *const *required, double timeout_s, sd_buffer *out,
                             sd_error *err) {
  if (!(timeout_s > 0))
    return sd_fail(err, SD_INVALID, "a timeout must be above zero; INFINITY means none");
  MRT_AUTO mrt_array *arguments = NULL;
  SD_TRY(mrt_array_from(args, count, &arguments, err));
  mrt_value items[] = {function ? mrt_text_value(function) : mrt_null_value(),
                       mrt_object_value(arguments)};
  MRT_AUTO mrt_array *request = NULL;
  SD_TRY(mrt_array_from(items, SD_COUNT(items), &request, err));
  for (; required && *required; required++)
    SD_TRY(mrt_array_push(request, mrt_text_value(*required), err));
  SD_AUTO_BUFFER body = {0};
  SD_TRY(mrt_value_encode(mrt_object_value(request), &body, err));
  mrt_message message = {.kind = MRT_MESSAGE_RUN,
                         .number = sd_deadline_after(0, timeout_s).ns,
                         .body = sd_buffer_bytes(&body)};
  mrt_message_encode(&message, out);
  return sd_buffer_check(out, err);
}

const sd_error *mrt_job_error(const mrt_job *job) {
  assert(job->ended);
  return job->error.status == SD_OK ? NULL : &job->error;
}

mrt_value mrt_job_result(const mrt_job *job) {
  assert(job->ended);
  return job->result;
}
