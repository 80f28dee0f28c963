#include "fuzz/targets/sessions/program.h"

#include <stdio.h>

#include "fuzz/targets/common/files.h"
#include "fuzz/targets/common/values.h"
#include "runtime/object/census.h"
#include "runtime/object/containers.h"

void sessions_set_up(void) { register_code("echo", echo); }

// Calls a function of the server. The result is owned, and null after the expected failure.
static mrt_value call(const client *self, sd_status expected, const char *name, size_t count,
                      const mrt_value *args) {
  mrt_value result;
  sd_error err;
  REQUIRE_STATUS(mrt_session_call(self->session, name, args, count, SD_NO_DEADLINE, &result, &err),
                 expected, &err);
  return result;
}

static mrt_value call_closure(mrt_value closure, sd_status expected, size_t count,
                              const mrt_value *args) {
  mrt_function *function = MRT_VALUE_AS(mrt_function, closure);
  SD_FUZZ_REQUIRE(function, "wrong-result", "a function came back as a %s",
                  mrt_value_type_name(closure));
  mrt_value result;
  sd_error err;
  REQUIRE_STATUS(mrt_call(function, args, count, SD_NO_DEADLINE, &result, &err), expected, &err);
  return result;
}

static sd_status ok_if(bool is_valid) { return is_valid ? SD_OK : SD_FAILED; }

void reconnect(client *self) {
  mrt_release(SD_MOVE(self->session));
  self->connect(self);
  SD_FUZZ_REQUIRE(!*self->workdir || access(self->workdir, F_OK) != 0, "file-growth",
                  "a session's work directory outlives it");
  *self->workdir = '\0';
  self->files[0] = self->files[1] = -1;
}

// The legacy dialect sends a bool as an int.
static mrt_value pick_argument(const client *self, sd_fuzz_input *input) {
  mrt_value value = pick_value(input);
  if (value.kind == MRT_BOOL && self->options.dialect == MRT_DIALECT_LEGACY) value.kind = MRT_INT;
  return value;
}

static void echo_value(client *self, sd_fuzz_input *input) {
  mrt_value sent = pick_argument(self, input);
  SD_FUZZ_STEP("send a %s there and back", mrt_value_type_name(sent));
  MRT_AUTO_VALUE mrt_value got = call(self, SD_OK, "echo", 1, &sent);
  require_same_value(sent, got);
}

static bool is_number(mrt_value value) { return value.kind == MRT_INT || value.kind == MRT_FLOAT; }
static double real_of(mrt_value number) {
  return number.kind == MRT_INT ? (double)number.integer : number.real;
}

static void add(client *self, sd_fuzz_input *input) {
  mrt_value a = pick_argument(self, input), b = pick_argument(self, input);
  bool by_closure = sd_fuzz_flag(input);
  if (!by_closure) b = mrt_int_value(1);
  SD_FUZZ_STEP("add a %s and a %s", mrt_value_type_name(a), mrt_value_type_name(b));
  sd_status expected = ok_if(is_number(a) && is_number(b));
  MRT_AUTO_VALUE mrt_value closure = call(self, SD_OK, "rpc.test.add_to_lhs", 1, &a);
  mrt_value sum = by_closure ? call_closure(closure, expected, 1, &b)
                             : call(self, expected, "rpc.test.addone", 1, &a);
  if (expected != SD_OK) return;
  double real = real_of(a) + real_of(b);
  bool is_whole = a.kind == MRT_INT && b.kind == MRT_INT;
  require_same_value(is_whole ? mrt_int_value((int64_t)real) : mrt_float_value(real), sum);
}

static void join(client *self, sd_fuzz_input *input) {
  const mrt_value parts[] = {mrt_text_value("first"), pick_argument(self, input)};
  SD_FUZZ_STEP("join text and a %s", mrt_value_type_name(parts[1]));
  char text[64] = "";
  if (is_number(parts[1])) snprintf(text, sizeof text, "first:%g", real_of(parts[1]));
  if (parts[1].kind == MRT_TEXT) snprintf(text, sizeof text, "first:%s", parts[1].text);
  MRT_AUTO_VALUE mrt_value got = call(self, ok_if(*text), "rpc.test.strcat", 2, parts);
  if (*text) require_same_value(mrt_text_value(text), got);
}

static mrt_value tensor_closure(const client *self, const char *name) {
  return call(self, SD_OK, "rpc.test.remote_return_nd", 1, (mrt_value[]){mrt_text_value(name)});
}

static void use_returned_tensor(client *self, sd_fuzz_input *input) {
  static const float elements[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9};
  int64_t index = (int64_t)sd_fuzz_below(input, 12) - 1;
  SD_FUZZ_STEP("write to a tensor that the server returns, and ask for element %jd",
               (intmax_t)index);
  MRT_AUTO_VALUE mrt_value maker = tensor_closure(self, "get_arr");
  MRT_AUTO_VALUE mrt_value reader = tensor_closure(self, "get_arr_elem");
  MRT_AUTO_VALUE mrt_value tensor = call_closure(maker, SD_OK, 0, NULL);
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_tensor_write(MRT_VALUE_AS(mrt_tensor, tensor), elements, sizeof elements,
                                      SD_NO_DEADLINE, &err),
                     &err);
  bool is_inside = index >= 0 && index < 10;
  mrt_value got =
      call_closure(reader, ok_if(is_inside), 2, (mrt_value[]){tensor, mrt_int_value(index)});
  if (is_inside) require_same_value(mrt_float_value((double)index), got);
}

static void send_ones(client *self, sd_fuzz_input *input) {
  int64_t rows = 2 + sd_fuzz_flag(input);
  bool is_wide = sd_fuzz_flag(input), is_refilled = sd_fuzz_flag(input);
  SD_FUZZ_STEP("have the server check %jd rows of %s", (intmax_t)rows,
               is_refilled ? "random numbers" : "ones");
  float narrow[12];
  double wide[12];
  for (size_t i = 0; i < 12; i++) wide[i] = narrow[i] = 1;
  mrt_layout layout = {{kDLFloat, is_wide ? 64 : 32, 1}, 2, (const int64_t[]){rows, 4}};
  MRT_AUTO mrt_tensor *tensor = NULL;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(
      mrt_session_tensor_new(self->session, MRT_CPU, layout, SD_NO_DEADLINE, &tensor, &err), &err);
  const void *ones = is_wide ? (void *)wide : narrow;
  SD_FUZZ_REQUIRE_OK(mrt_tensor_write(tensor, ones, tensor->size, SD_NO_DEADLINE, &err), &err);
  if (is_refilled)
    SD_FUZZ_REQUIRE_OK(mrt_session_random_fill(self->session, tensor, SD_NO_DEADLINE, &err), &err);
  call(self, ok_if(rows == 3 && !is_refilled), "rpc.test.remote_tensor_func", 1,
       (mrt_value[]){mrt_object_value(tensor)});
}

static void ask_attribute(client *self, sd_fuzz_input *input) {
  mrt_attribute attribute = (mrt_attribute)sd_fuzz_below(input, 16);
  SD_FUZZ_STEP("ask for attribute %d", attribute);
  mrt_value here, there;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_device_attribute(MRT_CPU, attribute, &here, &err), &err);
  SD_FUZZ_REQUIRE_OK(
      mrt_session_attribute(self->session, MRT_CPU, attribute, SD_NO_DEADLINE, &there, &err), &err);
  require_same_value(here, there);
}

static void find_workdir(client *self) {
  MRT_AUTO_VALUE mrt_value path =
      call(self, SD_OK, "tvm.rpc.server.workpath", 1, (mrt_value[]){mrt_text_value(".")});
  snprintf(self->workdir, sizeof self->workdir, "%s", mrt_value_text(path));
}

static void check_listing(const client *self) {
  MRT_AUTO_VALUE mrt_value listing =
      call(self, SD_OK, "tvm.rpc.server.listdir", 1, (mrt_value[]){mrt_text_value(self->workdir)});
  const char *names = mrt_value_text(listing);
  bool has_a = self->files[0] >= 0, has_b = self->files[1] >= 0;
  SD_FUZZ_REQUIRE(has_a && has_b ? !strcmp(names, "a,b") || !strcmp(names, "b,a")
                                 : !strcmp(names, has_a   ? "a"
                                                  : has_b ? "b"
                                                          : ""),
                  "wrong-result", "the work directory holds \"%s\"", names);
}

static void use_file(client *self, sd_fuzz_input *input) {
  static const char *const names[] = {"a", "b", "./a", "./b", "..", "a/b"};
  static const uint8_t contents[UINT8_MAX] = {1, 0, 2};
  size_t choice = sd_fuzz_below(input, SD_COUNT(names)), action = sd_fuzz_below(input, 3);
  uint8_t size = sd_fuzz_byte(input);
  const char *name = names[choice];
  SD_FUZZ_STEP("%s %s", (const char *[]){"upload", "remove", "download"}[action], name);
  bool is_allowed = choice < 4;
  int *file = &self->files[choice % 2];
  find_workdir(self);
  sd_error err;
  if (action < 2) {
    REQUIRE_STATUS(action ? mrt_session_remove(self->session, name, SD_NO_DEADLINE, &err)
                          : mrt_session_upload(self->session, name, (sd_bytes){contents, size},
                                               SD_NO_DEADLINE, &err),
                   ok_if(is_allowed), &err);
    if (is_allowed) *file = action ? -1 : size;
  }
  SD_AUTO_BUFFER got = {0};
  bool exists = is_allowed && *file >= 0;
  REQUIRE_STATUS(mrt_session_download(self->session, name, SD_NO_DEADLINE, &got, &err),
                 ok_if(exists), &err);
  SD_FUZZ_REQUIRE(!exists || (got.size == (size_t)*file &&
                              memcmp(sd_buffer_text(&got), contents, got.size) == 0),
                  "wrong-result", "a file came back changed");
  check_listing(self);
}

static const struct form {
  const char *name, *command, *linked;
} forms[] = {{"k.so", COMPILE_LIBRARY, "k.so"},
             {"k.o", "cc -c -fPIC kernel.c -o out", "k.o.so"},
             {"k.tar", "cc -c -fPIC kernel.c && tar -cf out kernel.o", "k.tar.so"}};

static mrt_module *upload_module(client *self, size_t form) {
  static sd_buffer artifacts[SD_COUNT(forms)];
  if (!artifacts[form].size)
    compile_kernel("int __tvm_ffi_main(void *self, long *args, int count, long *result) {\n"
                   "  result[0] = args[0], result[1] = args[1] + 1;\n"
                   "  return 0;\n"
                   "}\n",
                   forms[form].command, &artifacts[form]);
  const char *name = forms[form].name;
  mrt_session *session = self->session;
  mrt_module *module = NULL;
  sd_error err;
  find_workdir(self);
  SD_FUZZ_REQUIRE_OK(
      mrt_session_upload(session, name, sd_buffer_bytes(&artifacts[form]), SD_NO_DEADLINE, &err),
      &err);
  SD_FUZZ_REQUIRE_OK(mrt_session_load_module(session, name, MRT_CPU, SD_NO_DEADLINE, &module, &err),
                     &err);
  SD_FUZZ_REQUIRE_OK(mrt_session_remove(session, name, SD_NO_DEADLINE, &err), &err);
  SD_FUZZ_REQUIRE_OK(mrt_session_remove(session, forms[form].linked, SD_NO_DEADLINE, &err), &err);
  check_listing(self);
  return module;
}

static void use_module(client *self, sd_fuzz_input *input) {
  size_t form = sd_fuzz_below(input, 32);
  if (form >= SD_COUNT(forms)) form = 0; // most often, since the others run the linker
  SD_FUZZ_STEP("load %s, and call and time its kernel", forms[form].name);
  MRT_AUTO mrt_module *module = upload_module(self, form);
  MRT_AUTO mrt_function *kernel = NULL, *evaluator = NULL;
  sd_error err;
  REQUIRE_STATUS(mrt_module_function(module, "absent", SD_NO_DEADLINE, &kernel, &err), SD_NOT_FOUND,
                 &err);
  SD_FUZZ_REQUIRE_OK(mrt_module_function(module, "main", SD_NO_DEADLINE, &kernel, &err), &err);
  const mrt_value one = mrt_int_value(1);
  require_same_value(mrt_int_value(2), call_closure(mrt_object_value(kernel), SD_OK, 1, &one));
  SD_FUZZ_REQUIRE_OK(mrt_session_time_evaluator(self->session, module, "main", MRT_CPU,
                                                MRT_TIMING_DEFAULT, NULL, SD_NO_DEADLINE,
                                                &evaluator, &err),
                     &err);
  MRT_AUTO_VALUE mrt_value times = call_closure(mrt_object_value(evaluator), SD_OK, 1, &one);
}

// A session keeps the functions that it has looked up, so only a second call shows what is leaked.
void make_call(void *state, sd_fuzz_input *input) {
  static void (*const calls[])(client *, sd_fuzz_input *) = {
      echo_value, add, join, use_returned_tensor, send_ones, ask_attribute, use_file, use_module};
  size_t choice = sd_fuzz_below(input, SD_COUNT(calls)), before = mrt_census_count(NULL);
  sd_fuzz_input again = *input;
  calls[choice](state, input);
  size_t live = mrt_census_count(NULL);
  if (live <= before) return;
  calls[choice](state, &again);
  SD_FUZZ_REQUIRE(mrt_census_count(NULL) <= live, "unreleased-handle",
                  "each repeat of a call leaves more objects in the session");
}
