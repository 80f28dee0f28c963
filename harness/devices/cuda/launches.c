// Keeps the log of launches. A launch only writes a record: it takes no lock and reads no stack.
// Whatever shows that work has finished strikes its records out.
#include <string.h>

#include "devices/cuda/preload.h"

static sd_cuda_log work;
static __attribute__((used)) volatile sd_cuda_anchor anchor = {SD_CUDA_LOG_MAGIC, &work};
static _Atomic uint64_t all_finished_to; // a launch's number

// The launches of a queue up to some number. Without a stream, those of the whole context.
typedef struct position {
  sd_cuda_queue queue;
  uint64_t number;
} position;

enum { EVENTS = 1024, CALLBACKS = 1024 };
static struct {
  _Atomic uintptr_t event;
  position at;
} events[EVENTS];

typedef struct callback {
  _Atomic uintptr_t function; // 0 when free
  uintptr_t argument;
  position at;
} callback;
static callback callbacks[CALLBACKS];

static _Atomic int captures_open;
static _Atomic uint64_t capture_began_at;

#define READ(atomic) atomic_load_explicit(&(atomic), memory_order_relaxed)
#define WRITE(atomic, value) atomic_store_explicit(&(atomic), value, memory_order_release)

void cuda_forget_launches(void) {
  for (uint64_t i = 0; i <= work.activity.launched && i < SD_CUDA_LAUNCHES; i++)
    work.launches[i].number = 0;
  all_finished_to = work.activity.launched;
  work.activity.callbacks = captures_open = 0;
}

static int32_t own_tid(void) {
  if (!cuda_thread.tid) cuda_thread.tid = (int32_t)SHIM_SYSCALL(SYS_gettid);
  return cuda_thread.tid;
}

static void note_progress(void) {
  _Atomic uint32_t *progress = &work.activity.progress[(uint32_t)own_tid() % SD_CUDA_THREADS];
  WRITE(*progress, READ(*progress) + 1);
}

static uintptr_t own_context(void) {
  return cuda_thread.knows_context ? cuda_thread.context : cuda_current_context();
}

static sd_cuda_queue queue_of(const cuda_call *call, uintptr_t stream) {
  if (!stream) stream = call->entry->per_thread ? SD_CUDA_THREAD_STREAM : SD_CUDA_DEFAULT_STREAM;
  return (sd_cuda_queue){stream, own_context(), stream == SD_CUDA_THREAD_STREAM ? own_tid() : 0};
}

static position end_of_stream(const cuda_call *call) {
  return (position){queue_of(call, cuda_argument(call, 's')), READ(work.activity.launched)};
}

static bool covers(const sd_cuda_queue *awaited, const sd_cuda_queue *queue) {
  if (awaited->stream > SD_CUDA_THREAD_STREAM) return awaited->stream == queue->stream;
  return awaited->context == queue->context &&
         (!awaited->stream || (awaited->stream == queue->stream && awaited->tid == queue->tid));
}

static void strike_out(uint64_t after, position end) {
  bool all_finished = after == READ(all_finished_to);
  if (end.number > after + SD_CUDA_LAUNCHES) after = end.number - SD_CUDA_LAUNCHES;
  for (uint64_t number = after + 1; number <= end.number; number++) {
    sd_cuda_launch *launch = &work.launches[number % SD_CUDA_LAUNCHES];
    if (launch->number == number && covers(&end.queue, &launch->queue)) WRITE(launch->number, 0);
    all_finished &= !READ(launch->number);
    if (all_finished) WRITE(all_finished_to, number);
  }
}

static void finish(position end) {
  strike_out(READ(all_finished_to), end);
  note_progress();
}

void cuda_finish_context(uintptr_t context) {
  finish((position){{.context = context}, READ(work.activity.launched)});
}

static int await(cuda_call *call, position end) {
  int result = cuda_pass_on(call);
  if (result == CUDA_SUCCESS) finish(end);
  if (result != CUDA_NOT_READY) return result;
  WRITE(work.activity.asking_tid, own_tid());
  WRITE(work.activity.refusals, READ(work.activity.refusals) + 1);
  return result;
}

int cuda_awaits_stream(cuda_call *call) { return await(call, end_of_stream(call)); }

int cuda_awaits_context(cuda_call *call) {
  uintptr_t context = cuda_argument(call, 'h');
  return await(call, (position){{.context = context ? context : own_context()},
                                READ(work.activity.launched)});
}

static size_t event_place(uintptr_t event) { return sd_cuda_name_place(event, 0) % EVENTS; }

int cuda_records_event(cuda_call *call) {
  uintptr_t event = cuda_argument(call, 'h');
  position at = end_of_stream(call);
  int result = cuda_pass_on(call);
  if (result != CUDA_SUCCESS) return result;
  events[event_place(event)].at = at;
  WRITE(events[event_place(event)].event, event);
  return result;
}

int cuda_awaits_event(cuda_call *call) {
  uintptr_t event = cuda_argument(call, 'h');
  bool is_known = events[event_place(event)].event == event;
  return await(call, is_known ? events[event_place(event)].at : (position){{0}});
}

// It is recorded first, since a launch blocks when the queue is full, or CUDA_LAUNCH_BLOCKING set.
static int launch(cuda_call *call, uintptr_t function, uintptr_t stream, const uint32_t sizes[6]) {
  uint64_t number = ++work.activity.launched;
  sd_cuda_launch *record = &work.launches[number % SD_CUDA_LAUNCHES];
  record->function = function;
  record->queue = queue_of(call, stream);
  memcpy(record->grid, sizes, sizeof record->grid);
  memcpy(record->block, sizes + 3, sizeof record->block);
  WRITE(record->number, number);
  note_progress();
  int result = cuda_pass_on(call);
  if (result != CUDA_SUCCESS) WRITE(record->number, 0);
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
  if (result == CUDA_SUCCESS && captures_open++ == 0) capture_began_at = work.activity.launched;
  return result;
}

// What was launched into a graph has not been given to the device.
int cuda_ends_capture(cuda_call *call) {
  int result = cuda_creates(call);
  if (captures_open <= 0) return result;
  strike_out(capture_began_at, end_of_stream(call));
  captures_open--;
  return result;
}

// Returns the program's function.
static uintptr_t begin_callback(callback *queued, uintptr_t *argument) {
  *argument = queued->argument;
  finish(queued->at);
  work.activity.callbacks--;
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
    if (!READ(each->function) && atomic_compare_exchange_strong(&each->function, &none, function))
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
  work.activity.callbacks++;
  int result = cuda_pass_on(call);
  if (result == CUDA_SUCCESS) return result;
  work.activity.callbacks--;
  queued->function = 0;
  return result;
}

int cuda_queues_function(cuda_call *call) { return queue_through(call, (uintptr_t)run_function); }
int cuda_queues_callback(cuda_call *call) { return queue_through(call, (uintptr_t)run_callback); }

// With no place free, it takes that of an older name.
static void keep_name(uintptr_t function, uintptr_t module, const char *name) {
  uint32_t place = sd_cuda_name_place(function, 0);
  for (uint32_t probe = SD_CUDA_NAME_PROBES; probe-- > 0;) {
    uint32_t other = sd_cuda_name_place(function, probe);
    uint64_t known = work.named[other].function;
    if (!known || known == function) place = other;
    if (known == function) break;
  }
  work.named[place].function = function;
  work.named[place].module = module;
  size_t size = strnlen(name, SD_CUDA_NAME_SIZE - 1);
  memmove(work.names[place], name, size);
  work.names[place][size] = '\0';
}

int cuda_names(cuda_call *call) {
  int result = cuda_pass_on(call);
  const char *name = (const char *)cuda_argument(call, 't');
  if (result == CUDA_SUCCESS && name) keep_name(cuda_made(call), cuda_argument(call, 'h'), name);
  return result;
}

int cuda_names_alike(cuda_call *call) {
  int result = cuda_pass_on(call);
  const char *name = sd_cuda_name_of(&work, cuda_argument(call, 'h'));
  if (result != CUDA_SUCCESS || !name) return result;
  size_t place = (size_t)(name - work.names[0]) / SD_CUDA_NAME_SIZE;
  keep_name(cuda_made(call), work.named[place].module, name);
  return result;
}

void cuda_forget_names(uintptr_t module) {
  for (size_t place = 0; place < SD_CUDA_NAMES; place++)
    if (work.named[place].module == module) work.named[place].function = 0;
}
