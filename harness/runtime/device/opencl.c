#include "runtime/device/opencl.h"

#include "runtime/device/backend.h"
#include "runtime/object/fork_lock.h"

typedef struct opencl_device {
  atomic_bool ready;
  cl_device_id id;
  cl_context context;
  mrt_opencl_queue *default_queue;
} opencl_device;

typedef struct opencl_stream {
  mrt_stream base;
  mrt_opencl_queue *queue;
} opencl_stream;

static opencl_device devices[MRT_DEVICES_MAX];
static pthread_mutex_t opening_lock = PTHREAD_MUTEX_INITIALIZER; // a forked child never gets here

cl_device_id mrt_opencl_id(int index) { return devices[index].id; }
cl_context mrt_opencl_context(int index) { return devices[index].context; }

mrt_opencl_queue *mrt_opencl_queue_of(int index, mrt_stream *stream) {
  return stream ? ((opencl_stream *)stream)->queue : devices[index].default_queue;
}

static sd_status new_queue(int index, mrt_opencl_queue **out, sd_error *err) {
  return mrt_opencl_queue_new((DLDevice){kDLOpenCL, index}, devices[index].context,
                              devices[index].id, out, err);
}

static sd_status opencl_open(int index, sd_error *err) {
  cl_device_id id = NULL;
  SD_TRY(mrt_opencl_find(index, &id, err));
  opencl_device *device = &devices[index];
  if (atomic_load(&device->ready)) return SD_OK;
  MRT_HOLD(&opening_lock);
  if (atomic_load(&device->ready)) return SD_OK;
  device->id = id;
  cl_int code = CL_SUCCESS;
  if (!device->context) device->context = mrt_cl.clCreateContext(NULL, 1, &id, NULL, NULL, &code);
  SD_TRY(mrt_opencl_status(code, "making a context", err));
  SD_TRY(new_queue(index, &device->default_queue, err));
  atomic_store(&device->ready, true);
  return SD_OK;
}

static sd_status query_text(int index, cl_device_info query, mrt_value *out, sd_error *err) {
  char text[1024] = "";
  cl_int code = mrt_cl.clGetDeviceInfo(devices[index].id, query, sizeof text - 1, text, NULL);
  SD_TRY(mrt_opencl_status(code, "describing the device", err));
  // "OpenCL 3.0 and whatever the vendor adds", of which TVM's clients expect the number.
  char *rest = text;
  bool is_version = query == CL_DEVICE_VERSION && strsep(&rest, " ") && rest;
  return mrt_value_copy(mrt_text_value(is_version ? strsep(&rest, " ") : text), out, err);
}

static sd_status query_number(int index, cl_device_info query, mrt_value *out, sd_error *err) {
  union {
    uint32_t narrow;
    uint64_t wide;
  } number = {0};
  size_t size = 0;
  cl_int code = mrt_cl.clGetDeviceInfo(devices[index].id, query, sizeof number, &number, &size);
  SD_TRY(mrt_opencl_status(code, "describing the device", err));
  *out = mrt_int_value(size == sizeof number.narrow ? number.narrow : (int64_t)number.wide);
  return SD_OK;
}

static sd_status opencl_attribute(int index, mrt_attribute attribute, mrt_value *out,
                                  sd_error *err) {
  static const struct {
    mrt_attribute attribute;
    cl_device_info query;
    sd_status (*read)(int index, cl_device_info query, mrt_value *out, sd_error *err);
  } rows[] = {
      {MRT_ATTRIBUTE_THREADS_PER_BLOCK, CL_DEVICE_MAX_WORK_GROUP_SIZE, query_number},
      {MRT_ATTRIBUTE_SHARED_MEMORY, CL_DEVICE_LOCAL_MEM_SIZE, query_number},
      {MRT_ATTRIBUTE_COMPUTE_VERSION, CL_DEVICE_VERSION, query_text},
      {MRT_ATTRIBUTE_NAME, CL_DEVICE_NAME, query_text},
      {MRT_ATTRIBUTE_CLOCK_RATE, CL_DEVICE_MAX_CLOCK_FREQUENCY, query_number},
      {MRT_ATTRIBUTE_PROCESSORS, CL_DEVICE_MAX_COMPUTE_UNITS, query_number},
      {MRT_ATTRIBUTE_DRIVER_VERSION, CL_DRIVER_VERSION, query_text},
      {MRT_ATTRIBUTE_CACHE_BYTES, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, query_number},
      {MRT_ATTRIBUTE_TOTAL_MEMORY, CL_DEVICE_GLOBAL_MEM_SIZE, query_number},
  };
  for (size_t i = 0; i < SD_COUNT(rows); i++)
    if (rows[i].attribute == attribute) return rows[i].read(index, rows[i].query, out, err);
  return SD_OK;
}

static sd_status opencl_allocate(int index, size_t size, void **data, sd_error *err) {
  cl_int code = CL_SUCCESS;
  *data = mrt_cl.clCreateBuffer(devices[index].context, CL_MEM_READ_WRITE, size, NULL, &code);
  if (mrt_opencl_status(code, "making a buffer", err) == SD_OK) return SD_OK;
  return sd_wrap(err, "cannot allocate %zu bytes on opencl:%d", size, index);
}

// The driver keeps the memory until the commands that use it are over.
static void opencl_deallocate(void *data) {
  if (!mrt_opencl_inherited()) mrt_cl.clReleaseMemObject(data);
}

static sd_status opencl_transfer(mrt_stream *stream, const mrt_host_copy *transfer, sd_error *err) {
  const mrt_buffer *buffer = transfer->buffer;
  cl_command_queue queue =
      mrt_opencl_queue_handle(mrt_opencl_queue_of(buffer->device.device_id, stream));
  if (transfer->to_host)
    return mrt_opencl_status(mrt_cl.clEnqueueReadBuffer(queue, buffer->data, CL_TRUE,
                                                        transfer->offset, transfer->size,
                                                        transfer->to_host, 0, NULL, NULL),
                             "reading a buffer", err);
  // A blocking write only promises that the host's bytes are free. Other streams must see them too.
  cl_event written = NULL;
  cl_int code = mrt_cl.clEnqueueWriteBuffer(queue, buffer->data, CL_TRUE, transfer->offset,
                                            transfer->size, transfer->from_host, 0, NULL, &written);
  if (code == CL_SUCCESS) {
    code = mrt_cl.clWaitForEvents(1, &written);
    mrt_cl.clReleaseEvent(written);
  }
  return mrt_opencl_status(code, "writing a buffer", err);
}

static cl_int enqueue_copy(cl_command_queue queue, const void *context, cl_event *event) {
  const mrt_tensor *const *pair = context;
  return mrt_cl.clEnqueueCopyBuffer(queue, pair[0]->dl.data, pair[1]->dl.data,
                                    pair[0]->dl.byte_offset, pair[1]->dl.byte_offset, pair[0]->size,
                                    0, NULL, event);
}

static sd_status opencl_copy(mrt_stream *stream, mrt_tensor *from, mrt_tensor *to,
                             sd_deadline deadline, sd_error *err) {
  const mrt_tensor *pair[] = {from, to};
  return mrt_opencl_queue_submit(mrt_opencl_queue_of(from->dl.device.device_id, stream),
                                 (mrt_opencl_command){"copying a buffer", enqueue_copy, pair},
                                 deadline, err);
}

static void opencl_stream_destroy(mrt_object *object) {
  mrt_opencl_queue_free(((opencl_stream *)object)->queue);
}

static const mrt_type opencl_stream_type = {
    .name = "OpenCL stream", .parent = &mrt_stream_type, .destroy = opencl_stream_destroy};

static sd_status opencl_stream_new(int index, mrt_stream **out, sd_error *err) {
  MRT_AUTO opencl_stream *stream = mrt_object_new(&opencl_stream_type, sizeof *stream);
  if (!stream) return sd_fail(err, SD_NO_MEMORY, "out of memory making a stream");
  SD_TRY(new_queue(index, &stream->queue, err));
  *out = (mrt_stream *)SD_MOVE(stream);
  return SD_OK;
}

static sd_status opencl_sync(int index, mrt_stream *stream, sd_deadline deadline,
                             uint64_t *worked_ns, sd_error *err) {
  return mrt_opencl_queue_sync(mrt_opencl_queue_of(index, stream), deadline, worked_ns, err);
}

const mrt_backend mrt_opencl_backend = {
    .type = kDLOpenCL,
    .name = "opencl",
    .open = opencl_open,
    .attribute = opencl_attribute,
    .allocate = opencl_allocate,
    .deallocate = opencl_deallocate,
    .transfer = opencl_transfer,
    .copy = opencl_copy,
    .stream_new = opencl_stream_new,
    .sync = opencl_sync,
};
