// Calls across abi.h in both directions: the runtime calling a kernel, and a kernel calling back.
#include "runtime/device/memory.h"
#include "runtime/kernel/host.h"
#include "runtime/object/containers.h"

// The kinds up to MRT_DEVICE have the ABI's tags and the ABI's eight bytes.
_Static_assert((int)MRT_DEVICE == (int)MRT_ABI_DEVICE, "scalar kinds are passed as they are");
enum { ARGUMENTS_MAX = 256 };

static bool is_scalar(int32_t tag) { return tag >= MRT_ABI_NULL && tag <= MRT_ABI_DEVICE; }

// The ABI passes bytes by address, so they are described in *spare.
static sd_status pack(const mrt_value *value, sd_bytes *spare, mrt_abi_value *out, sd_error *err) {
  mrt_tensor *tensor = MRT_VALUE_AS(mrt_tensor, *value);
  if (tensor) {
    *out = (mrt_abi_value){.tag = MRT_ABI_TENSOR, .tensor = &tensor->dl};
    if (mrt_tensor_host_address(tensor)) return SD_OK;
    return sd_fail(err, SD_INVALID, "a CPU kernel needs its tensors on this process's CPU");
  }
  if (is_scalar((int32_t)value->kind)) {
    *out = (mrt_abi_value){.tag = (int32_t)value->kind};
    if (value->kind == MRT_DTYPE) out->dtype = value->dtype;
    else if (value->kind != MRT_NULL) out->integer = value->integer;
  } else if (mrt_value_text(*value)) {
    *out = (mrt_abi_value){.tag = MRT_ABI_TEXT, .text = mrt_value_text(*value)};
  } else if (mrt_value_bytes(*value, spare)) {
    *out = (mrt_abi_value){.tag = MRT_ABI_BYTES, .bytes = spare};
  } else {
    return sd_fail(err, SD_INVALID, "a kernel cannot take a %s", mrt_value_type_name(*value));
  }
  return SD_OK;
}

static bool is_dense(const DLTensor *tensor) {
  int64_t stride = 1;
  for (int i = tensor->ndim - 1; tensor->strides && i >= 0; stride *= tensor->shape[i--])
    if (tensor->shape[i] != 1 && tensor->strides[i] != stride) return false;
  return true;
}

static sd_status borrow_tensor(const DLTensor *lent, mrt_value *out, sd_error *err) {
  mrt_layout layout = {lent->dtype, lent->ndim, lent->shape};
  size_t size = 0;
  SD_TRY(mrt_layout_size(layout, &size, err));
  if (lent->device.device_type != kDLCPU || !is_dense(lent))
    return sd_fail(err, SD_INVALID, "a kernel may only pass on dense tensors of the CPU");
  MRT_AUTO mrt_buffer *buffer = mrt_buffer_borrow((char *)lent->data + lent->byte_offset, size);
  if (!buffer) return sd_fail(err, SD_NO_MEMORY, "out of memory passing a tensor");
  mrt_tensor *tensor = NULL;
  SD_TRY(mrt_tensor_view(buffer, 0, layout, &tensor, err));
  *out = mrt_object_value(tensor);
  return SD_OK;
}

// Makes an owned value of a scalar, text or bytes.
static sd_status unpack(const mrt_abi_value *value, mrt_value *out, sd_error *err) {
  if (is_scalar(value->tag)) {
    *out = (mrt_value){.kind = (mrt_kind)value->tag, .integer = value->integer};
    return SD_OK;
  }
  if (value->tag == MRT_ABI_TEXT) return mrt_value_copy(mrt_text_value(value->text), out, err);
  if (value->tag == MRT_ABI_BYTES)
    return mrt_value_copy(mrt_bytes_value(*(const sd_bytes *)value->bytes), out, err);
  return sd_fail(err, SD_INVALID, "the kernel gave a value of tag %d, which this runtime lacks",
                 value->tag);
}

sd_status mrt_host_call(mrt_abi_kernel *kernel, const mrt_invocation *call, mrt_value *result,
                        sd_error *err) {
  size_t count = call->count;
  if (count > ARGUMENTS_MAX)
    return sd_fail(err, SD_LIMIT, "a kernel takes at most %d arguments, not %zu", ARGUMENTS_MAX,
                   count);
  mrt_abi_value packed[ARGUMENTS_MAX];
  sd_bytes spare[ARGUMENTS_MAX];
  for (size_t i = 0; i < count; i++)
    if (pack(&call->args[i], &spare[i], &packed[i], err) != SD_OK)
      return sd_wrap(err, "argument %zu", i + 1);
  mrt_abi_value returned;
  int code = 0;
  size_t reruns = call->reruns;
  do {
    returned = (mrt_abi_value){0};
    code = kernel(NULL, count > 0 ? packed : NULL, (int32_t)count, &returned);
  } while (code == 0 && reruns-- > 0);
  SD_TRY(mrt_host_status(code, err));
  return unpack(&returned, result, err);
}

static sd_status call_back(mrt_function *function, const mrt_abi_value *args, int32_t count,
                           mrt_abi_value *result, sd_error *err) {
  MRT_AUTO mrt_array *values = mrt_array_new();
  if (!values) return sd_fail(err, SD_NO_MEMORY, "out of memory calling from a kernel");
  for (int32_t i = 0; i < count; i++) {
    MRT_AUTO_VALUE mrt_value value = {0};
    SD_TRY(args[i].tag == MRT_ABI_TENSOR ? borrow_tensor(args[i].tensor, &value, err)
                                         : unpack(&args[i], &value, err));
    SD_TRY(mrt_array_push(values, value, err));
  }
  MRT_AUTO_VALUE mrt_value returned = {0};
  SD_TRY(mrt_call(function, values->items, values->count, SD_NO_DEADLINE, &returned, err));
  if (returned.kind == MRT_OBJECT)
    return sd_fail(err, SD_INVALID, "a kernel cannot receive a %s", mrt_value_type_name(returned));
  sd_bytes unused;
  return pack(&returned, &unused, result, err);
}

int TVMFFIFunctionCall(void *function, mrt_abi_value *args, int32_t count, mrt_abi_value *result) {
  sd_error err;
  return call_back(function, args, count, result, &err) == SD_OK ? 0 : mrt_host_raise(&err);
}

// Threads that race may each run `init`; the first result stays. Lookups give all the same one.
int TVMFFIHandleInitOnce(void **slot, int (*init)(void **out)) {
  if (__atomic_load_n(slot, __ATOMIC_ACQUIRE)) return 0;
  void *made = NULL;
  void *empty = NULL;
  int returned = init(&made);
  if (returned == 0)
    __atomic_compare_exchange_n(slot, &empty, made, false, __ATOMIC_RELEASE, __ATOMIC_ACQUIRE);
  return returned;
}
