// Functions with signatures drawn from the input, and code that keeps to whatever they say.
#include "fuzz/targets/objects/model.h"

#include "runtime/object/registry.h"

static const char *const names[NAMES] = {"fuzz.first", "fuzz.second"};

typedef enum behaviour {
  RETURN_NOTHING,
  RETURN_ENVIRONMENT,
  RETURN_FIRST_ARGUMENT,
  FAIL_WITH_A_RESULT,
  BEHAVIOURS
} behaviour;

// The call in progress.
static struct {
  const node *callee;
  behaviour behaviour;
  bool entered;
} plan;

static void check_received(const mrt_invocation *call) {
  const node *environment = plan.callee->edges[0];
  SD_FUZZ_REQUIRE(environment ? mrt_is_a(call->environment, environment->type) : !call->environment,
                  "wrong-result", "a closure was given another environment");
  for (size_t i = 0; plan.callee->signature && i < call->count; i++) {
    const mrt_parameter *parameter = &plan.callee->signature->parameters[i];
    mrt_kind kind = call->args[i].kind;
    SD_FUZZ_REQUIRE(kind == parameter->kind || (kind == MRT_NULL && parameter->nullable),
                    "wrong-result", "typed code was given %s for %s", mrt_kind_name(kind),
                    mrt_kind_name(parameter->kind));
  }
}

static sd_status follow_plan(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  plan.entered = true;
  check_received(call);
  if (plan.behaviour == RETURN_ENVIRONMENT || plan.behaviour == FAIL_WITH_A_RESULT)
    *result = mrt_object_value(mrt_retain(call->environment));
  if (plan.behaviour == RETURN_FIRST_ARGUMENT && call->count > 0 &&
      call->args[0].kind == MRT_OBJECT)
    *result = mrt_object_value(mrt_retain(call->args[0].object));
  for (size_t i = 0; plan.callee->signature && i < call->count; i++)
    if (plan.callee->signature->parameters[i].passing == MRT_CONSUMED &&
        call->args[i].kind == MRT_OBJECT)
      mrt_release(call->args[i].object);
  return plan.behaviour == FAIL_WITH_A_RESULT ? sd_fail(err, SD_FAILED, "as planned") : SD_OK;
}

static const mrt_signature *read_signature(world *w, sd_fuzz_input *input) {
  static const mrt_parameter choices[] = {
      {"any object", MRT_OBJECT},
      {"leaf", MRT_OBJECT, &leaf_type},
      {"special leaf", MRT_OBJECT, &special_leaf_type},
      {"blob", MRT_OBJECT, &mrt_blob_type},
      {"int", MRT_INT},
      {"bool", MRT_BOOL},
      {"float", MRT_FLOAT},
      {"text", MRT_TEXT},
      {"bytes", MRT_BYTES},
      {"handle", MRT_HANDLE},
  };
  mrt_signature *signature = &w->signatures[w->signature_count++];
  *signature = (mrt_signature){"fuzz.typed"};
  size_t count = sd_fuzz_below(input, ARGUMENTS_MAX + 1);
  for (mrt_parameter *next = signature->parameters; next < signature->parameters + count; next++) {
    *next = choices[sd_fuzz_below(input, SD_COUNT(choices))];
    uint8_t flags = sd_fuzz_byte(input);
    next->passing = flags & 1 ? MRT_CONSUMED : MRT_BORROWED;
    next->nullable = flags & 2;
    SD_FUZZ_STEP("  declare a parameter: %s, %s%s", next->name, flags & 1 ? "consumed" : "borrowed",
                 next->nullable ? ", or null" : "");
  }
  return signature;
}

void make_function(void *state, sd_fuzz_input *input) {
  world *w = state;
  size_t slot = sd_fuzz_below(input, SLOTS);
  size_t closed_over = sd_fuzz_below(input, SLOTS);
  bool typed = sd_fuzz_flag(input) && w->signature_count < SIGNATURES_MAX;
  if (world_is_full(w)) return;
  node *environment = w->slots[closed_over];
  SD_FUZZ_STEP("slot %zu = a function %s a signature, closing over slot %zu (%s)", slot,
               typed ? "with" : "without", closed_over,
               environment ? environment->type->name : "empty");
  const mrt_signature *signature = typed ? read_signature(w, input) : NULL;
  mrt_object *captured = environment ? environment->object : NULL;
  mrt_function *function = NULL;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(typed
                         ? mrt_function_new_typed(signature, follow_plan, captured, &function, &err)
                         : mrt_function_new(follow_plan, captured, &function, &err),
                     &err);
  node *made = world_add(w, function, &mrt_function_type);
  made->signature = signature;
  made->edges[made->edge_count++] = environment;
  world_store(w, slot, made);
}

static node *function_in(const world *w, size_t slot) {
  return w->slots[slot] && w->slots[slot]->type == &mrt_function_type ? w->slots[slot] : NULL;
}

void register_function(void *state, sd_fuzz_input *input) {
  world *w = state;
  size_t slot = sd_fuzz_below(input, SLOTS);
  size_t name = sd_fuzz_below(input, NAMES);
  if (!function_in(w, slot)) return;
  SD_FUZZ_STEP("register slot %zu as %s", slot, names[name]);
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_register(names[name], (mrt_function *)w->slots[slot]->object, &err), &err);
  w->registered[name] = w->slots[slot];
}

void unregister_function(void *state, sd_fuzz_input *input) {
  world *w = state;
  size_t name = sd_fuzz_below(input, NAMES);
  SD_FUZZ_STEP("unregister %s", names[name]);
  SD_FUZZ_REQUIRE(mrt_registry_remove(names[name]) == (w->registered[name] != NULL), "wrong-result",
                  "the registry is wrong about whether %s exists", names[name]);
  w->registered[name] = NULL;
}

static bool suits(const mrt_parameter *parameter, mrt_kind kind, const mrt_type *type) {
  if (kind == MRT_NULL) return parameter->nullable;
  if (type && parameter->type) return type == parameter->type || type->parent == parameter->type;
  if (kind == MRT_INT && (parameter->kind == MRT_FLOAT || parameter->kind == MRT_BOOL)) return true;
  if (kind == MRT_BOOL && parameter->kind == MRT_INT) return true;
  if (type == &mrt_string_type && parameter->kind == MRT_TEXT) return true;
  if ((type == &mrt_string_type || type == &mrt_blob_type) && parameter->kind == MRT_BYTES)
    return true;
  return kind == parameter->kind;
}

typedef struct arguments {
  size_t count;
  mrt_value values[ARGUMENTS_MAX];
  node *sources[ARGUMENTS_MAX];     // of the objects among them
  bool is_temporary[ARGUMENTS_MAX]; // made for this call, and released after it
} arguments;

// Takes the first choice, from the input's onwards, that suits `wanted`; with NULL any does.
static void add_argument(world *w, sd_fuzz_input *input, const mrt_parameter *wanted,
                         arguments *to) {
  static const mrt_type *const temporaries[] = {&special_leaf_type, &mrt_string_type};
  const mrt_value plain[] = {mrt_int_value(7),
                             mrt_bool_value(true),
                             mrt_float_value(0.5),
                             mrt_text_value("text"),
                             mrt_bytes_value(sd_bytes_of("bytes")),
                             {MRT_HANDLE, .handle = w}};
  const size_t first_plain = SLOTS + SD_COUNT(temporaries);
  const size_t choices = first_plain + SD_COUNT(plain);
  size_t at = to->count++;
  for (size_t choice = sd_fuzz_below(input, choices);; choice = (choice + 1) % choices) {
    node *source = choice < SLOTS ? w->slots[choice] : NULL;
    const mrt_type *type = source ? source->type : NULL;
    to->is_temporary[at] = choice >= SLOTS && choice < first_plain;
    if (to->is_temporary[at]) type = temporaries[choice - SLOTS];
    to->values[at] = choice >= first_plain ? plain[choice - first_plain] : mrt_null_value();
    if (wanted && !suits(wanted, type ? MRT_OBJECT : to->values[at].kind, type)) continue;
    if (to->is_temporary[at]) source = world_make(w, type);
    if (source) to->values[at] = mrt_object_value(source->object);
    to->sources[at] = source;
    if (choice < SLOTS) SD_FUZZ_STEP("  pass slot %zu", choice);
    else SD_FUZZ_STEP("  pass a temporary %s", mrt_value_type_name(to->values[at]));
    return;
  }
}

// Mostly calls that fit the signature, since one chosen blindly seldom gets past its checks.
static arguments read_arguments(world *w, sd_fuzz_input *input, const node *callee) {
  arguments args = {0};
  bool fitting = sd_fuzz_below(input, 4) < 3 && callee && callee->signature;
  if (fitting) {
    for (const mrt_parameter *next = callee->signature->parameters; next->name; next++)
      add_argument(w, input, next, &args);
  } else {
    for (size_t left = sd_fuzz_below(input, ARGUMENTS_MAX + 1); left > 0; left--)
      add_argument(w, input, NULL, &args);
  }
  return args;
}

static bool accepts(const node *callee, const arguments *args) {
  if (!callee || !callee->signature) return callee != NULL;
  const mrt_parameter *parameters = callee->signature->parameters;
  for (size_t i = 0; i < args->count; i++) {
    const mrt_type *type = args->sources[i] ? args->sources[i]->type : NULL;
    if (!parameters[i].name || !suits(&parameters[i], args->values[i].kind, type)) return false;
  }
  return !parameters[args->count].name;
}

static node *expected_result(const node *callee, node *first_argument) {
  if (plan.behaviour == RETURN_ENVIRONMENT) return callee->edges[0];
  bool stays_object = !callee->signature || callee->signature->parameters[0].kind == MRT_OBJECT;
  return plan.behaviour == RETURN_FIRST_ARGUMENT && stays_object ? first_argument : NULL;
}

// Calls by name if there is one, checks the outcome, and gives the node of the result.
static node *call_and_check(const char *name, const node *callee, const arguments *args) {
  plan.callee = callee;
  plan.entered = false;
  mrt_value result;
  sd_error err;
  sd_status status =
      name ? mrt_registry_call(name, args->values, args->count, SD_NO_DEADLINE, &result, &err)
           : mrt_call((mrt_function *)callee->object, args->values, args->count, SD_NO_DEADLINE,
                      &result, &err);
  bool accepted = accepts(callee, args);
  SD_FUZZ_REQUIRE(plan.entered == accepted, "wrong-result", "a call was wrongly %s",
                  accepted ? "refused" : "accepted");
  SD_FUZZ_REQUIRE((status == SD_OK) == (accepted && plan.behaviour != FAIL_WITH_A_RESULT),
                  "wrong-result", "a call ended as %s", sd_status_name(status));
  node *expected = accepted ? expected_result(callee, args->sources[0]) : NULL;
  SD_FUZZ_REQUIRE(expected ? result.object == expected->object : result.kind == MRT_NULL,
                  "wrong-result", "a call gave another result than its code returned");
  return expected;
}

void call_function(void *state, sd_fuzz_input *input) {
  static const char *const doings[BEHAVIOURS] = {"returns nothing", "returns its environment",
                                                 "returns its first argument", "fails"};
  world *w = state;
  size_t which = sd_fuzz_below(input, SLOTS + NAMES);
  while (which < SLOTS && !function_in(w, which)) which++;
  size_t slot = sd_fuzz_below(input, SLOTS);
  plan.behaviour = (behaviour)sd_fuzz_below(input, BEHAVIOURS);
  if (world_is_full(w)) return;
  const char *name = which < SLOTS ? NULL : names[which - SLOTS];
  const node *callee = which < SLOTS ? w->slots[which] : w->registered[which - SLOTS];
  if (name) SD_FUZZ_STEP("slot %zu = call %s, which %s", slot, name, doings[plan.behaviour]);
  else SD_FUZZ_STEP("slot %zu = call slot %zu, which %s", slot, which, doings[plan.behaviour]);
  arguments args = read_arguments(w, input, callee);
  node *result = call_and_check(name, callee, &args);
  for (size_t i = 0; i < args.count; i++)
    if (args.is_temporary[i]) mrt_release(args.values[i].object);
  world_store(w, slot, result);
}
