#include "runtime/object/signature.h"

#include "runtime/defect.h"

// Stands between a packed call and typed code.
typedef struct adapter {
  mrt_object object;
  const mrt_signature *signature;
  size_t count;
  mrt_code *code;
  mrt_object *environment;
} adapter;

static void adapter_destroy(mrt_object *object) {
  if (MRT_DEFECT(SIGNATURE_DANGLING_CLOSURE)) return;
  mrt_release(((adapter *)object)->environment);
}

static const mrt_type adapter_type = {.name = "signature adapter", .destroy = adapter_destroy};

// Gives `value` as the parameter's kind, still borrowed. False if it is not of that kind.
static bool convert(const mrt_parameter *parameter, mrt_value value, mrt_value *out) {
  *out = value;
  if (value.kind == MRT_NULL && parameter->nullable) return true;
  switch (parameter->kind) {
  case MRT_INT: out->kind = MRT_INT; return value.kind == MRT_INT || value.kind == MRT_BOOL;
  case MRT_BOOL:
    if (value.kind == MRT_INT) *out = mrt_bool_value(value.integer != 0);
    break;
  case MRT_FLOAT:
    if (value.kind == MRT_INT) *out = mrt_float_value((double)value.integer);
    break;
  case MRT_TEXT: *out = mrt_text_value(mrt_value_text(value)); return out->text != NULL;
  case MRT_BYTES: out->kind = MRT_BYTES; return mrt_value_bytes(value, &out->bytes);
  case MRT_OBJECT:
    if (parameter->type) return mrt_value_object(value, parameter->type) != NULL;
    break;
  default: break;
  }
  return out->kind == parameter->kind;
}

static sd_status check_arguments(const adapter *self, const mrt_invocation *call, mrt_value *args,
                                 sd_error *err) {
  const mrt_signature *signature = self->signature;
  if (call->count != self->count)
    return sd_fail(err, SD_INVALID, "%s takes %zu arguments, but was given %zu", signature->name,
                   self->count, call->count);
  for (size_t i = 0; i < self->count; i++) {
    const mrt_parameter *parameter = &signature->parameters[i];
    if (!convert(parameter, call->args[i], &args[i]))
      return sd_fail(err, SD_INVALID, "argument %zu (%s) of %s must be %s, but is %s", i + 1,
                     parameter->name, signature->name,
                     parameter->type ? parameter->type->name : mrt_kind_name(parameter->kind),
                     mrt_value_type_name(call->args[i]));
  }
  return SD_OK;
}

// The caller only lends its arguments, so each one that the code consumes needs a reference more.
static void retain_consumed(const adapter *self, const mrt_value *args) {
  if (MRT_DEFECT(SIGNATURE_DOUBLE_RELEASE)) return;
  for (size_t i = 0; i < self->count; i++)
    if (self->signature->parameters[i].passing == MRT_CONSUMED && args[i].kind == MRT_OBJECT)
      mrt_retain(args[i].object);
}

static sd_status call_typed(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  const adapter *self = (const adapter *)call->environment;
  mrt_value args[MRT_PARAMETERS_MAX];
  SD_TRY(check_arguments(self, call, args, err));
  retain_consumed(self, args);
  return self->code(&(mrt_invocation){self->environment, args, call->count, call->deadline}, result,
                    err);
}

sd_status mrt_function_new_typed(const mrt_signature *signature, mrt_code *code, void *environment,
                                 mrt_function **out, sd_error *err) {
  *out = NULL;
  MRT_AUTO adapter *self = mrt_object_new(&adapter_type, sizeof *self);
  if (!self) return sd_fail(err, SD_NO_MEMORY, "out of memory making %s", signature->name);
  self->signature = signature;
  while (self->count < MRT_PARAMETERS_MAX && signature->parameters[self->count].name) self->count++;
  self->code = code;
  self->environment = environment;
  if (!MRT_DEFECT(SIGNATURE_DANGLING_CLOSURE)) mrt_retain(environment);
  return mrt_function_new(call_typed, self, out, err);
}
