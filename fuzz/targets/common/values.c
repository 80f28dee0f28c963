#include "fuzz/targets/common/values.h"

#include "runtime/object/registry.h"

// More than a pipe or a socket holds, so that it goes in pieces.
enum { LARGE = 300000 };

mrt_value pick_value(sd_fuzz_input *input) {
  static uint8_t bytes[LARGE];
  bytes[0] = bytes[2] = bytes[LARGE - 1] = 1;
  size_t kind = sd_fuzz_below(input, 8);
  uint8_t number = sd_fuzz_byte(input);
  switch (kind) {
  case 0: return mrt_int_value(number - 128);
  case 1: return mrt_float_value(number / 4.0);
  case 2: return mrt_bool_value(number & 1);
  case 3: return (mrt_value){MRT_DTYPE, .dtype = {kDLFloat, number, 1}};
  case 4: return (mrt_value){MRT_DEVICE, .device = {kDLOpenCL, number}};
  case 5: return mrt_text_value(&"some text"[number % 10]);
  case 6: return mrt_bytes_value((sd_bytes){bytes, number < 240 ? number : LARGE});
  default: return mrt_null_value();
  }
}

static bool is_same(mrt_value sent, mrt_value got) {
  const char *text = mrt_value_text(got);
  sd_bytes bytes;
  switch (sent.kind) {
  case MRT_TEXT: return text && strcmp(text, sent.text) == 0;
  case MRT_BYTES:
    return !text && mrt_value_bytes(got, &bytes) && bytes.size == sent.bytes.size &&
           memcmp(bytes.data, sent.bytes.data, bytes.size) == 0;
  case MRT_NULL: return got.kind == MRT_NULL;
  case MRT_DTYPE:
    return got.kind == MRT_DTYPE && memcmp(&got.dtype, &sent.dtype, sizeof got.dtype) == 0;
  default: return got.kind == sent.kind && got.integer == sent.integer; // all eight bytes
  }
}

void require_same_value(mrt_value sent, mrt_value got) {
  SD_FUZZ_REQUIRE(is_same(sent, got), "wrong-result", "a %s came back as a different %s",
                  mrt_value_type_name(sent), mrt_value_type_name(got));
}

void require_status(const char *call, sd_status status, sd_status expected, const sd_error *err) {
  if (status == expected) return;
  sd_error seen;
  sd_error_set(&seen, SD_FAILED, "it must end as %s, but ended as %s: %s", sd_status_name(expected),
               sd_status_name(status), status == SD_OK ? "no error" : err->message);
  sd_fuzz_fail_call(call, &seen);
}

void register_code(const char *name, mrt_code *code) {
  MRT_AUTO mrt_function *function = NULL;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_function_new(code, NULL, &function, &err), &err);
  SD_FUZZ_REQUIRE_OK(mrt_register(name, function, &err), &err);
}

sd_status echo(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  return mrt_value_copy(call->args[0], result, err);
}
