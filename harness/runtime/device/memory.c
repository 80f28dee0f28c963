#include "runtime/device/memory.h"

#include "runtime/device/backend.h"

static void local_buffer_destroy(mrt_object *object) {
  mrt_buffer *buffer = (mrt_buffer *)object;
  if (buffer->data) mrt_backend_of(buffer->device.device_type)->deallocate(buffer->data);
}

static const mrt_type local_buffer_type = {
    .name = "device buffer", .parent = &mrt_buffer_type, .destroy = local_buffer_destroy};

// Waiting first means that a timeout never leaves the device using the caller's memory.
static sd_status transfer_on(mrt_stream *stream, const mrt_host_copy *transfer,
                             sd_deadline deadline, sd_error *err) {
  DLDevice device = transfer->buffer->device;
  SD_TRY(mrt_stream_sync(device, stream, deadline, err));
  return mrt_backend_of(device.device_type)->transfer(stream, transfer, err);
}

static sd_status transfer_on_current(const mrt_host_copy *transfer, sd_deadline deadline,
                                     sd_error *err) {
  MRT_AUTO mrt_stream *stream = NULL;
  SD_TRY(mrt_stream_current(transfer->buffer->device, &stream, err));
  return transfer_on(stream, transfer, deadline, err);
}

static sd_status local_write(mrt_buffer *buffer, size_t offset, const void *from, size_t size,
                             sd_deadline deadline, sd_error *err) {
  return transfer_on_current(&(mrt_host_copy){buffer, offset, size, .from_host = from}, deadline,
                             err);
}

static sd_status local_read(mrt_buffer *buffer, size_t offset, void *to, size_t size,
                            sd_deadline deadline, sd_error *err) {
  return transfer_on_current(&(mrt_host_copy){buffer, offset, size, .to_host = to}, deadline, err);
}

static const mrt_buffer_ops local_ops = {.write = local_write, .read = local_read};

sd_status mrt_buffer_new(DLDevice device, size_t size, mrt_buffer **out, sd_error *err) {
  *out = NULL;
  SD_TRY(mrt_device_check(device, err));
  MRT_AUTO mrt_buffer *buffer = mrt_object_new(&local_buffer_type, sizeof *buffer);
  if (!buffer) return sd_fail(err, SD_NO_MEMORY, "out of memory making a buffer");
  buffer->ops = &local_ops;
  buffer->device = device;
  buffer->size = size;
  const mrt_backend *backend = mrt_backend_of(device.device_type);
  SD_TRY(backend->allocate(device.device_id, size > 0 ? size : 1, &buffer->data, err));
  *out = SD_MOVE(buffer);
  return SD_OK;
}

sd_status mrt_tensor_new(DLDevice device, mrt_layout layout, mrt_tensor **out, sd_error *err) {
  *out = NULL;
  size_t size = 0;
  SD_TRY(mrt_layout_size(layout, &size, err));
  MRT_AUTO mrt_buffer *buffer = NULL;
  SD_TRY(mrt_buffer_new(device, size, &buffer, err));
  return mrt_tensor_view(buffer, 0, layout, out, err);
}

static const mrt_type lent_buffer_type = {.name = "lent buffer", .parent = &mrt_buffer_type};

mrt_buffer *mrt_buffer_borrow(void *data, size_t size) {
  mrt_buffer *buffer = mrt_object_new(&lent_buffer_type, sizeof *buffer);
  if (!buffer) return NULL;
  buffer->ops = &local_ops;
  buffer->device = MRT_CPU;
  buffer->data = data;
  buffer->size = size;
  return buffer;
}

bool mrt_buffer_is_local(const mrt_buffer *buffer) { return buffer->ops == &local_ops; }

void *mrt_buffer_host_address(const mrt_buffer *buffer) {
  return mrt_buffer_is_local(buffer) && buffer->device.device_type == kDLCPU ? buffer->data : NULL;
}

void *mrt_tensor_host_address(const mrt_tensor *tensor) {
  char *start = mrt_buffer_host_address(tensor->buffer);
  return start ? start + tensor->dl.byte_offset : NULL;
}

static sd_status check_copy(const mrt_tensor *from, const mrt_tensor *to, sd_error *err) {
  if (!mrt_buffer_is_local(from->buffer) || !mrt_buffer_is_local(to->buffer))
    return sd_fail(err, SD_INVALID, "a remote tensor cannot be copied on a local device");
  if (from->size != to->size)
    return sd_fail(err, SD_INVALID, "cannot copy a tensor of %zu bytes to one of %zu", from->size,
                   to->size);
  if (from->buffer == to->buffer && from->dl.byte_offset < to->dl.byte_offset + to->size &&
      to->dl.byte_offset < from->dl.byte_offset + from->size)
    return sd_fail(err, SD_INVALID, "the two tensors of a copy overlap");
  if (!mrt_same_device(from->dl.device, to->dl.device) && !mrt_tensor_host_address(from) &&
      !mrt_tensor_host_address(to))
    return sd_fail(err, SD_INVALID, "cannot copy between two accelerators\n  Go through the CPU");
  return SD_OK;
}

sd_status mrt_tensor_copy(mrt_tensor *from, mrt_tensor *to, mrt_stream *stream,
                          sd_deadline deadline, sd_error *err) {
  SD_TRY(check_copy(from, to, err));
  mrt_tensor *on_device = mrt_tensor_host_address(from) ? to : from;
  DLDevice device = on_device->dl.device;
  SD_TRY(mrt_stream_check(device, stream, err));
  MRT_AUTO mrt_stream *chosen = mrt_retain(stream);
  if (!chosen) SD_TRY(mrt_stream_current(device, &chosen, err));
  if (from->size == 0) return SD_OK;
  if (mrt_same_device(from->dl.device, to->dl.device))
    return mrt_backend_of(device.device_type)->copy(chosen, from, to, deadline, err);
  SD_TRY(mrt_device_sync(MRT_CPU, deadline, err));
  mrt_host_copy transfer = {on_device->buffer, on_device->dl.byte_offset, from->size,
                            mrt_tensor_host_address(from), mrt_tensor_host_address(to)};
  return transfer_on(chosen, &transfer, deadline, err);
}
