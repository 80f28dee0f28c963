// Notes each launch in the log, and each call that shows that work has finished.
#include <string.h>

#include "devices/cuda/preload.h"

enum { CALLBACKS = 1024 };
typedef struct callback {
  _Atomic uintptr_t function; // 0 when free
  uintptr_t argument;
  log_span at;
} callback;
static callback callbacks[CALLBACKS];

static _Atomic int captures_open;
static _Atomic uint64_t capture_began_at;

void cuda_forget_launches(void) {
  log_forget_launches();
  launch_log.activity.callbacks = captures_open = 0;
}

static int32_t own_tid(void) {
  if (!cuda_thread.tid) cuda_thread.tid = (int32_t)SHIM_SYSCALL(SYS_gettid);
  return cuda_thread.tid;
}

static void note_progress(void) {
  _Atomic uint32_t *progress = &launch_log.activity.progress[(uint32_t)own_tid() % SD_LOG_THREADS];
  LOG_WRITE(*progress, LOG_READ(*progress) + 1);
}

static uintptr_t own_context(void) {
  return cuda_thread.knows_context ? cuda_thread.context : cuda_current_context();
}

static sd_log_queue queue_of(const cuda_call *call, uintptr_t stream) {
  if (!stream) stream = call->entry->per_thread ? SD_CUDA_THREAD_STREAM : SD_CUDA_DEFAULT_STREAM;
  return (sd_log_queue){stream, own_context(), stream == SD_CUDA_THREAD_STREAM ? own_tid() : 0};
}

static log_span end_of_stream(const cuda_call *call) {
  return log_all_of(queue_of(call, cuda_argument(call, 's')));
}

static void finish(log_span span) {
  log_strike_out(span);
  note_progress();
}

void cuda_finish_context(uintptr_t context) {
  finish(log_all_of((sd_log_queue){.context = context}));
}

static int await(cuda_call *call, log_span end) {
  int result = cuda_pass_on(call);
  if (result == CUDA_SUCCESS) finish(end);
  if (result != CUDA_NOT_READY) return result;
  LOG_WRITE(launch_log.activity.asking_tid, own_tid());
  LOG_WRITE(launch_log.activity.refusals, LOG_READ(launch_log.activity.refusals) + 1);
  return result;
}

int cuda_awaits_stream(cuda_call *call) { return await(call, end_of_stream(call)); }

int cuda_awaits_context(cuda_call *call) {
  uintptr_t context = cuda_argument(call, 'h');
  return await(call, log_all_of((sd_log_queue){.context = context ? context : own_context()}));
}

int cuda_records_event(cuda_call *call) {
  log_span span = end_of_stream(call);
  int result = cuda_pass_on(call);
  if (result == CUDA_SUCCESS) log_keep_event(cuda_argument(call, 'h'), span);
  return result;
}

int cuda_awaits_event(cuda_call *call) {
  return await(call, log_before_event(cuda_argument(call, 'h')));
}

// It is recorded first, since a launch blocks when the queue is full, or CUDA_LAUNCH_BLOCKING set.
static int launch(cuda_call *call, uintptr_t function, uintptr_t stream, const uint32_t sizes[6]) {
  log_span span = log_launch(function, queue_of(call, stream), sizes);
  note_progress();
  int result = cuda_pass_on(call);
  if (result != CUDA_SUCCESS) log_strike_out(span);
  return result;
}

int cuda_launches(cuda_call *call) {
  enum { FUNCTION = 0, SIZES = 1, STREAM = 8 };
  uint32_t sizes[6];
  for (size_t i = 0; i < 6; i++) sizes[i] = (uint32_t)call->arguments[SIZES + i];
  return launch(call, call->arguments[FUNCTION], call->arguments[STREAM], sizes);
}

int cuda_launches_configured(cuda_call *call) {
  const struct {
    uint32_t sizes[6], shared_bytes;
    uintptr_t stream;
  } *config = (const void *)cuda_argument(call, 'c');
  if (!config) return cuda_pass_on(call);
  return launch(call, cuda_argument(call, 'h'), config->stream, config->sizes);
}

int cuda_launches_graph(cuda_call *call) {
  return launch(call, 0, cuda_argument(call, 's'), (uint32_t[6]){0});
}

int cuda_begins_capture(cuda_call *call) {
  int result = cuda_pass_on(call);
  if (result == CUDA_SUCCESS && captures_open++ == 0)
    capture_began_at = launch_log.activity.launched;
  return result;
}

// What was launched into a graph has not been given to the device.
int cuda_ends_capture(cuda_call *call) {
  int result = cuda_creates(call);
  if (captures_open <= 0) return result;
  log_span captured = end_of_stream(call);
  captured.after = capture_began_at;
  log_strike_out(captured);
  captures_open--;
  return result;
}

// Returns the program's function.
static uintptr_t begin_callback(callback *queued, uintptr_t *argument) {
  *argument = queued->argument;
  finish(queued->at);
  launch_log.activity.callbacks--;
  return atomic_exchange(&queued->function, 0);
}

static void run_function(callback *queued) {
  uintptr_t argument = 0, function = begin_callback(queued, &argument);
  ((void (*)(uintptr_t))function)(argument);
}

static void run_callback(uintptr_t stream, int status, callback *queued) {
  uintptr_t argument = 0, function = begin_callback(queued, &argument);
  ((void (*)(uintptr_t, int, uintptr_t))function)(stream, status, argument);
}

static callback *claim_callback(uintptr_t function) {
  for (callback *each = callbacks; each < callbacks + CALLBACKS; each++) {
    uintptr_t none = 0;
    if (!LOG_READ(each->function) &&
        atomic_compare_exchange_strong(&each->function, &none, function))
      return each;
  }
  return NULL;
}

// One that is captured into a graph may run any number of times, so it is left as it is.
static int queue_through(cuda_call *call, uintptr_t runner) {
  enum { FUNCTION = 1, ARGUMENT = 2 };
  uintptr_t function = call->arguments[FUNCTION];
  callback *queued = function && !captures_open ? claim_callback(function) : NULL;
  if (!queued) return cuda_pass_on(call);
  queued->argument = call->arguments[ARGUMENT];
  queued->at = end_of_stream(call);
  call->arguments[FUNCTION] = runner;
  call->arguments[ARGUMENT] = (uintptr_t)queued;
  launch_log.activity.callbacks++;
  int result = cuda_pass_on(call);
  if (result == CUDA_SUCCESS) return result;
  launch_log.activity.callbacks--;
  queued->function = 0;
  return result;
}

int cuda_queues_function(cuda_call *call) { return queue_through(call, (uintptr_t)run_function); }
int cuda_queues_callback(cuda_call *call) { return queue_through(call, (uintptr_t)run_callback); }

int cuda_names(cuda_call *call) {
  int result = cuda_pass_on(call);
  const char *name = (const char *)cuda_argument(call, 't');
  if (result == CUDA_SUCCESS && name)
    log_keep_name(cuda_made(call), cuda_argument(call, 'h'), name);
  return result;
}

int cuda_names_alike(cuda_call *call) {
  int result = cuda_pass_on(call);
  const char *name = sd_log_name_of(&launch_log, cuda_argument(call, 'h'));
  if (result != CUDA_SUCCESS || !name) return result;
  size_t place = (size_t)(name - launch_log.names[0]) / SD_LOG_NAME_SIZE;
  log_keep_name(cuda_made(call), launch_log.named[place].module, name);
  return result;
}
