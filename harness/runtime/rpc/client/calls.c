// The server's functions and modules.
#include "runtime/rpc/client/remote.h"
#include "runtime/rpc/convert.h"
#include "runtime/wire/result.h"

typedef struct remote_module {
  mrt_module base;
  mrt_remote *owner;
} remote_module;

static void destroy_module(mrt_object *object) { mrt_release(((remote_module *)object)->owner); }

static const mrt_type remote_module_type = {"remote module", &mrt_module_type, destroy_module};

static sd_status find_in_module(mrt_module *module, const char *name, sd_deadline deadline,
                                mrt_function **out, sd_error *err) {
  mrt_value args[] = {mrt_object_value(module), mrt_text_value(name), mrt_bool_value(true)};
  MRT_AUTO_VALUE mrt_value found = {0};
  SD_TRY(mrt_session_call(((remote_module *)module)->owner->session,
                          "tvm.rpc.server.ModuleGetFunction", args, SD_COUNT(args), deadline,
                          &found, err));
  *out = mrt_retain(MRT_VALUE_AS(mrt_function, found));
  return SD_OK;
}

static mrt_code call_remote;

static sd_status pass_argument(const mrt_session *session, mrt_value value, mrt_wire_value *out,
                               sd_error *err) {
  if (mrt_plain_to_wire(value, session->dialect, out)) return SD_OK;
  const mrt_tensor *tensor = MRT_VALUE_AS(mrt_tensor, value);
  if (tensor) return mrt_remote_tensor_describe(session, tensor, out, err);
  const remote_module *module = MRT_VALUE_AS(remote_module, value);
  const mrt_function *function = MRT_VALUE_AS(mrt_function, value);
  const mrt_remote *remote = module     ? module->owner
                             : function ? MRT_CAST(mrt_remote, function->environment)
                                        : MRT_VALUE_AS(mrt_remote, value);
  SD_TRY(mrt_remote_check(session, remote, err));
  if (remote->loan.free_code != MRT_RPC_FREE_HANDLE)
    return sd_fail(err, SD_INVALID, "a stream cannot be passed to a function");
  *out = (mrt_wire_value){remote->loan.kind, .handle = remote->loan.handle};
  return SD_OK;
}

static sd_status wrap_handle(mrt_session *session, const mrt_wire_result *result, void **out,
                             sd_error *err) {
  mrt_wire_kind kind = result->value.kind;
  MRT_AUTO mrt_remote *owner = NULL;
  SD_TRY(
      mrt_remote_new(session, (mrt_loan){result->owner, MRT_RPC_FREE_HANDLE, kind}, &owner, err));
  if (kind == MRT_WIRE_TENSOR) {
    mrt_tensor *tensor = NULL;
    SD_TRY(mrt_remote_tensor(owner, &result->value.tensor, &tensor, err));
    *out = tensor;
  } else if (kind == MRT_WIRE_FUNCTION) {
    mrt_function *function = NULL;
    SD_TRY(mrt_function_new(call_remote, owner, &function, err));
    *out = function;
  } else if (kind == MRT_WIRE_MODULE) {
    remote_module *module = *out = mrt_object_new(&remote_module_type, sizeof *module);
    if (!module) return sd_fail(err, SD_NO_MEMORY, "out of memory for a remote module");
    module->base.find = find_in_module;
    module->owner = SD_MOVE(owner);
  } else {
    *out = SD_MOVE(owner);
  }
  return SD_OK;
}

static sd_status take_result(mrt_session *session, const mrt_packet *reply, mrt_value *out,
                             sd_error *err) {
  mrt_wire_result result;
  if (mrt_result_decode(reply, session->dialect, &result, err) != SD_OK)
    return mrt_session_break(session, err);
  if (result.value.kind == MRT_WIRE_BYTES)
    return mrt_value_copy(mrt_bytes_value(result.value.bytes), out, err);
  if (result.value.kind != MRT_WIRE_TENSOR && !result.owner)
    return mrt_plain_from_wire(&result.value, out, err);
  void *object = NULL;
  SD_TRY(wrap_handle(session, &result, &object, err));
  *out = mrt_object_value(object);
  return SD_OK;
}

static sd_status call_handle(mrt_session *session, uint64_t function, const mrt_invocation *call,
                             mrt_value *result, sd_error *err) {
  if (call->count > MRT_WIRE_VALUES_MAX)
    return sd_fail(err, SD_LIMIT, "%zu arguments are over the limit of %d", call->count,
                   MRT_WIRE_VALUES_MAX);
  mrt_wire_value values[MRT_WIRE_VALUES_MAX];
  for (size_t i = 0; i < call->count; i++)
    if (pass_argument(session, call->args[i], &values[i], err) != SD_OK)
      return sd_wrap(err, "argument %zu", i);
  mrt_packet packet = {MRT_RPC_CALL, function, .values = values, .count = call->count};
  mrt_packet_encode(&session->connection.out, session->dialect, &packet);
  SD_TRY(mrt_exchange(session, MRT_RPC_RETURN, call->deadline, &packet, err));
  return take_result(session, &packet, result, err);
}

static sd_status call_remote(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  const mrt_remote *remote = (mrt_remote *)call->environment;
  return call_handle(remote->session, remote->loan.handle, call, result, err);
}

static sd_status look_up(mrt_session *session, const char *name, sd_deadline deadline,
                         uint64_t *handle, sd_error *err) {
  SD_TRY(mrt_system_call_for_handle(session, MRT_RPC_GET_FUNCTION,
                                    &(mrt_wire_value)MRT_WIRE_STRING_OF(name), 1, deadline, handle,
                                    err));
  return *handle ? SD_OK : sd_fail(err, SD_NOT_FOUND, "the server has no function %s", name);
}

sd_status mrt_session_function(mrt_session *session, const char *name, sd_deadline deadline,
                               mrt_function **out, sd_error *err) {
  mrt_wire_result found = {{MRT_WIRE_FUNCTION}};
  void *function = *out = NULL;
  SD_TRY(look_up(session, name, deadline, &found.owner, err));
  SD_TRY(wrap_handle(session, &found, &function, err));
  *out = function;
  return SD_OK;
}

static sd_status look_up_once(mrt_session *session, const char *name, sd_deadline deadline,
                              uint64_t *handle, sd_error *err) {
  const mrt_known_function *known = session->known;
  while (known && strcmp(known->name, name) != 0) known = known->next;
  if (!known) {
    size_t name_size = strlen(name) + 1;
    SD_AUTO_FREE mrt_known_function *added = malloc(sizeof *added + name_size);
    if (!added) return sd_fail(err, SD_NO_MEMORY, "out of memory for a function's name");
    SD_TRY(look_up(session, name, deadline, &added->handle, err));
    memcpy(added->name, name, name_size);
    added->next = session->known;
    known = session->known = SD_MOVE(added);
  }
  *handle = known->handle;
  return SD_OK;
}

sd_status mrt_session_call(mrt_session *session, const char *name, const mrt_value *args,
                           size_t count, sd_deadline deadline, mrt_value *result, sd_error *err) {
  MRT_AUTO_VALUE mrt_value unwanted = {0};
  if (!result) result = &unwanted;
  *result = mrt_null_value();
  uint64_t function = 0;
  SD_TRY(look_up_once(session, name, deadline, &function, err));
  return call_handle(session, function, &(mrt_invocation){NULL, args, count, deadline}, result,
                     err);
}
