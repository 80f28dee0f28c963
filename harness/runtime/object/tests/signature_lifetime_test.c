#include "runtime/object/census.h"
#include "runtime/object/containers.h"
#include "runtime/object/registry.h"
#include "testing/test.h"

static size_t live_strings(void) { return mrt_census_count(&mrt_string_type); }

static mrt_string *counted_string(const char *text) {
  mrt_census_start();
  return mrt_string_new(text, strlen(text));
}

static sd_status replace_argument(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  mrt_release(call->args[0].object);
  *result = mrt_object_value(counted_string("result"));
  return call->args[1].integer ? sd_fail(err, SD_FAILED, "as asked") : SD_OK;
}

SD_TEST(a_caller_keeps_an_argument_that_the_code_consumes) {
  static const mrt_signature signature = {
      "replace", {{"old", MRT_OBJECT, &mrt_string_type, MRT_CONSUMED}, {"fail", MRT_BOOL}}};
  const struct {
    const char *name;
    mrt_value fail;
    sd_status status;
    size_t live;
  } rows[] = {{"succeeds", mrt_bool_value(false), SD_OK, 2},
              {"fails after setting a result", mrt_bool_value(true), SD_FAILED, 1},
              {"refused at a later argument", mrt_float_value(1), SD_INVALID, 1}};
  sd_error err;
  MRT_AUTO mrt_function *function = NULL;
  sd_require_ok(mrt_function_new_typed(&signature, replace_argument, NULL, &function, &err), &err);
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    mrt_string *old = counted_string("old");
    const mrt_value args[] = {mrt_object_value(old), rows[i].fail};
    mrt_value result;
    sd_expect_status(mrt_call(function, args, 2, SD_NO_DEADLINE, &result, &err), rows[i].status);
    sd_require(live_strings() == rows[i].live);
    mrt_release(old);
    sd_expect_text(mrt_value_text(result), rows[i].status == SD_OK ? "result" : NULL);
    mrt_value_clear(&result);
    sd_expect_int(live_strings(), 0);
  }
}

static sd_status give_environment(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  *result = mrt_object_value(mrt_retain(call->environment));
  return SD_OK;
}

static sd_status register_greeting(const char *text, sd_error *err) {
  static const mrt_signature signature = {"greet"};
  MRT_AUTO mrt_string *greeting = counted_string(text);
  return mrt_register_typed(&signature, give_environment, greeting, err);
}

static void expect_greeting(mrt_function *function, const char *want) {
  sd_error err;
  MRT_AUTO_VALUE mrt_value result = {0};
  sd_require_ok(mrt_call(function, NULL, 0, SD_NO_DEADLINE, &result, &err), &err);
  sd_expect_text(mrt_value_text(result), want);
}

SD_TEST(a_closure_lives_while_the_registry_or_a_finder_holds_it) {
  sd_error err;
  sd_require_ok(register_greeting("hello", &err), &err);
  sd_require(live_strings() == 1);
  mrt_function *first = mrt_registry_find("greet");
  sd_require_ok(register_greeting("again", &err), &err);
  mrt_function *second = mrt_registry_find("greet");
  sd_expect(mrt_registry_remove("greet"));
  sd_expect(!mrt_registry_remove("greet"));
  expect_greeting(first, "hello");
  expect_greeting(second, "again");
  mrt_release(first);
  mrt_release(second);
  sd_expect_int(live_strings(), 0);
  sd_expect_status(mrt_registry_call("greet", NULL, 0, SD_NO_DEADLINE, NULL, &err), SD_NOT_FOUND);
}

SD_TEST(a_discarded_result_is_released) {
  sd_error err;
  sd_require_ok(register_greeting("hello", &err), &err);
  sd_expect_ok(mrt_registry_call("greet", NULL, 0, SD_NO_DEADLINE, NULL, &err), &err);
  mrt_registry_clear();
  sd_expect_int(live_strings(), 0);
}

static void unregister_other(mrt_object *object) { mrt_registry_remove("greet"); }

SD_TEST(a_destructor_may_use_the_registry) {
  static const mrt_type meddler_type = {"meddler", NULL, unregister_other};
  static const mrt_signature signature = {"meddle"};
  sd_error err;
  sd_require_ok(register_greeting("hello", &err), &err);
  mrt_object *meddler = mrt_object_new(&meddler_type, sizeof *meddler);
  sd_expect_ok(mrt_register_typed(&signature, give_environment, meddler, &err), &err);
  mrt_release(meddler);
  sd_expect(mrt_registry_remove("meddle"));
  sd_expect_int(live_strings(), 0);
}

static sd_status describe(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  char text[64];
  snprintf(text, sizeof text, "%g %s %s", call->args[0].real, call->args[1].text,
           mrt_value_type_name(call->args[2]));
  return mrt_value_copy(mrt_text_value(text), result, err);
}

SD_TEST(arguments_are_converted_or_refused_by_name) {
  static const mrt_signature signature = {
      "describe",
      {{"scale", MRT_FLOAT},
       {"label", MRT_TEXT},
       {"items", MRT_OBJECT, &mrt_array_type, .nullable = true}}};
  MRT_AUTO mrt_string *boxed = counted_string("boxed");
  mrt_value two = mrt_int_value(2);
  mrt_value string = mrt_object_value(boxed);
  const struct {
    size_t count;
    mrt_value args[3];
    const char *outcome;
  } rows[] = {
      {3, {two, string}, "2 boxed null"},
      {2, {two, string}, "describe takes 3 arguments, but was given 2"},
      {3, {two, two}, "argument 2 (label) of describe must be text, but is int"},
      {3, {mrt_null_value(), string}, "argument 1 (scale) of describe must be float, but is null"},
      {3, {two, string, string}, "argument 3 (items) of describe must be array, but is string"},
  };
  sd_error err;
  MRT_AUTO mrt_function *function = NULL;
  sd_require_ok(mrt_function_new_typed(&signature, describe, NULL, &function, &err), &err);
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    MRT_AUTO_VALUE mrt_value result = {0};
    sd_status status =
        mrt_call(function, rows[i].args, rows[i].count, SD_NO_DEADLINE, &result, &err);
    sd_expect_text(status == SD_OK ? mrt_value_text(result) : err.message, rows[i].outcome);
  }
}
