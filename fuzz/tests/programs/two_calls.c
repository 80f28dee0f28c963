// A target with two calls that fail: the first byte of the input says which.
#include "fuzz/support/target.h"

static sd_status refuse(int number, sd_error *err) { return sd_fail(err, SD_FAILED, "refused"); }

static void run(sd_fuzz_input *input) {
  sd_error err;
  uint8_t byte = sd_fuzz_byte(input);
  if (byte == 'a') SD_FUZZ_REQUIRE_OK(refuse(byte % 2, &err), &err);
  if (byte == 'b') SD_FUZZ_REQUIRE_OK(refuse(0, &err), &err);
}

SD_FUZZ_TARGET(.summary = "two calls that fail", .run = run);
