#include "runtime/kernel/opencl_kernel.h"

#include "runtime/device/memory.h"
#include "runtime/device/opencl.h"
#include "runtime/object/fork_lock.h"

enum { AXES = 3 };

typedef struct parameter {
  mrt_kind kind; // MRT_OBJECT for a tensor, and MRT_NULL for what cannot be passed
  size_t size;
} parameter;

typedef struct kernel {
  mrt_object object;
  mrt_loaded_module *owner;
  cl_kernel handle;
  pthread_mutex_t lock; // arguments are set on the kernel itself, and read by the launch
  size_t group[AXES];   // reqd_work_group_size, or zeros
  cl_uint count;
  parameter *parameters;
} kernel;

typedef struct launch {
  kernel *kernel;
  const mrt_value *args;
  size_t items[AXES];
} launch;

static void kernel_destroy(mrt_object *object) {
  kernel *self = (kernel *)object;
  if (self->handle && !mrt_opencl_inherited()) mrt_cl.clReleaseKernel(self->handle);
  free(self->parameters);
  mrt_release(self->owner);
}

static const mrt_type kernel_type = {.name = "OpenCL kernel", .destroy = kernel_destroy};

static sd_status check_argument(const kernel *self, size_t index, mrt_value value, sd_error *err) {
  mrt_kind wanted = self->parameters[index].kind;
  if (wanted == MRT_NULL)
    return sd_fail(err, SD_INVALID, "only global and constant pointers and scalars can be passed");
  if (wanted != MRT_OBJECT) {
    if (value.kind == wanted || value.kind == MRT_INT || value.kind == MRT_BOOL) return SD_OK;
    return sd_fail(err, SD_INVALID, "it must be %s, but is %s", mrt_kind_name(wanted),
                   mrt_value_type_name(value));
  }
  const mrt_tensor *tensor = MRT_VALUE_AS(mrt_tensor, value);
  if (!tensor || !mrt_buffer_is_local(tensor->buffer) ||
      !mrt_same_device(tensor->dl.device, self->owner->device))
    return sd_fail(err, SD_INVALID, "it must be a tensor on opencl:%d",
                   self->owner->device.device_id);
  if (tensor->dl.byte_offset == 0) return SD_OK;
  return sd_fail(err, SD_INVALID, "the tensor must start where its buffer does");
}

// One work item for each element of the last tensor, whose innermost dimension is axis 0.
static void cover_last_tensor(const kernel *self, const mrt_value *args, size_t items[AXES]) {
  const mrt_tensor *last = NULL;
  for (size_t i = 0; i < self->count; i++)
    if (args[i].kind == MRT_OBJECT) last = (const mrt_tensor *)args[i].object;
  for (int axis = 0; last && axis < last->dl.ndim; axis++)
    items[axis < AXES ? axis : AXES - 1] *= (size_t)last->shape[last->dl.ndim - 1 - axis];
}

static sd_status choose_items(const kernel *self, const mrt_invocation *call, size_t items[AXES],
                              sd_error *err) {
  for (size_t axis = 0; axis < AXES; axis++) items[axis] = 1;
  if (call->count == self->count) cover_last_tensor(self, call->args, items);
  for (size_t axis = 0; self->count + axis < call->count; axis++) {
    mrt_value extent = call->args[self->count + axis];
    if (extent.kind != MRT_INT || extent.integer < 0 || extent.integer > UINT32_MAX)
      return sd_fail(err, SD_INVALID,
                     "argument %zu follows the kernel's own, so it must be a count "
                     "of work items",
                     self->count + axis + 1);
    items[axis] = (size_t)extent.integer;
  }
  for (size_t axis = 0; axis < AXES && self->group[0] > 0; axis++)
    items[axis] = (items[axis] + self->group[axis] - 1) / self->group[axis] * self->group[axis];
  return SD_OK;
}

static cl_int set_argument(const kernel *self, cl_uint index, mrt_value value) {
  parameter wanted = self->parameters[index];
  union {
    void *memory;
    int64_t integer; // narrower ones are its first bytes, as the wire's byte order assumes too
    float single;
    double real;
  } bytes = {.integer = value.integer};
  if (wanted.kind == MRT_OBJECT) bytes.memory = ((const mrt_tensor *)value.object)->dl.data;
  if (wanted.kind == MRT_FLOAT) {
    bytes.real = value.kind == MRT_FLOAT ? value.real : (double)value.integer;
    if (wanted.size == sizeof bytes.single) bytes.single = (float)bytes.real;
  }
  return mrt_cl.clSetKernelArg(self->handle, index, wanted.size, &bytes);
}

static cl_int enqueue_launch(cl_command_queue queue, const void *context, cl_event *event) {
  const launch *planned = context;
  kernel *self = planned->kernel;
  MRT_HOLD(&self->lock);
  for (cl_uint i = 0; i < self->count; i++) {
    cl_int code = set_argument(self, i, planned->args[i]);
    if (code != CL_SUCCESS) return code;
  }
  return mrt_cl.clEnqueueNDRangeKernel(queue, self->handle, AXES, NULL, planned->items,
                                       self->group[0] > 0 ? self->group : NULL, 0, NULL, event);
}

static sd_status call_kernel(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  kernel *self = (kernel *)call->environment;
  DLDevice device = self->owner->device;
  MRT_AUTO mrt_stream *stream = NULL;
  SD_TRY(mrt_stream_current(device, &stream, err));
  if (call->count < self->count || call->count > self->count + AXES)
    return sd_fail(err, SD_INVALID, "the kernel takes %u arguments, but was given %zu", self->count,
                   call->count);
  for (size_t i = 0; i < self->count; i++)
    if (check_argument(self, i, call->args[i], err) != SD_OK)
      return sd_wrap(err, "argument %zu", i + 1);
  launch planned = {.kernel = self, .args = call->args};
  SD_TRY(choose_items(self, call, planned.items, err));
  for (size_t axis = 0; axis < AXES; axis++)
    if (planned.items[axis] == 0) return SD_OK;
  return mrt_opencl_queue_submit(
      mrt_opencl_queue_of(device.device_id, stream),
      (mrt_opencl_command){"launching a kernel", enqueue_launch, &planned}, call->deadline, err);
}

static parameter describe_parameter(cl_kernel handle, cl_uint index) {
  static const struct {
    const char *name;
    parameter parameter;
  } scalars[] = {
      {"char", {MRT_INT, 1}},     {"uchar", {MRT_INT, 1}}, {"short", {MRT_INT, 2}},
      {"ushort", {MRT_INT, 2}},   {"int", {MRT_INT, 4}},   {"uint", {MRT_INT, 4}},
      {"long", {MRT_INT, 8}},     {"ulong", {MRT_INT, 8}}, {"float", {MRT_FLOAT, 4}},
      {"double", {MRT_FLOAT, 8}},
  };
  cl_kernel_arg_address_qualifier space = 0;
  char type[256] = "";
  mrt_cl.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space,
                            NULL);
  mrt_cl.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_TYPE_NAME, sizeof type - 1, type, NULL);
  if (strchr(type, '*') && space != CL_KERNEL_ARG_ADDRESS_LOCAL)
    return (parameter){MRT_OBJECT, sizeof(cl_mem)};
  for (size_t i = 0; i < SD_COUNT(scalars); i++)
    if (strcmp(type, scalars[i].name) == 0) return scalars[i].parameter;
  return (parameter){MRT_NULL, 0};
}

static sd_status describe_kernel(kernel *self, sd_error *err) {
  cl_int code = mrt_cl.clGetKernelInfo(self->handle, CL_KERNEL_NUM_ARGS, sizeof self->count,
                                       &self->count, NULL);
  if (code == CL_SUCCESS)
    code = mrt_cl.clGetKernelWorkGroupInfo(
        self->handle, mrt_opencl_id(self->owner->device.device_id),
        CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof self->group, self->group, NULL);
  SD_TRY(mrt_opencl_status(code, "describing a kernel", err));
  self->parameters = calloc(self->count + 1, sizeof *self->parameters);
  if (!self->parameters) return sd_fail(err, SD_NO_MEMORY, "out of memory describing a kernel");
  for (cl_uint i = 0; i < self->count; i++)
    self->parameters[i] = describe_parameter(self->handle, i);
  return SD_OK;
}

sd_status mrt_opencl_kernel_find(mrt_loaded_module *owner, cl_program program, const char *name,
                                 mrt_function **out, sd_error *err) {
  MRT_AUTO kernel *self = mrt_object_new(&kernel_type, sizeof *self);
  if (!self) return sd_fail(err, SD_NO_MEMORY, "out of memory finding %s", name);
  self->owner = mrt_retain(owner);
  pthread_mutex_init(&self->lock, NULL);
  cl_int code = CL_SUCCESS;
  self->handle = mrt_cl.clCreateKernel(program, name, &code);
  if (code == CL_INVALID_KERNEL_NAME) return SD_OK;
  SD_TRY(mrt_opencl_status(code, "making a kernel", err));
  SD_TRY(describe_kernel(self, err));
  return mrt_function_new(call_kernel, self, out, err);
}
