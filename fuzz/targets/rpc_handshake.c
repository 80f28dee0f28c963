// Links: mrt
#include <math.h>

#include "fuzz/support/target.h"
#include "runtime/wire/handshake.h"

// A reader takes exactly the bytes that the decoder asks for, so it must never ask for too many.
static void check_prefix(sd_bytes whole, size_t size) {
  mrt_greeting greeting;
  sd_error err;
  sd_status status = mrt_greeting_decode((sd_bytes){whole.data, size}, &greeting, &err);
  SD_FUZZ_REQUIRE(status == SD_NEED_MORE && greeting.size > size && greeting.size <= whole.size,
                  "wrong-result", "%zu bytes of a greeting of %zu ask for %zu", size, whole.size,
                  greeting.size);
}

static void check_round_trip(sd_bytes word, double timeout_s) {
  char key[64] = "";
  for (size_t i = 0; i < word.size && i + 1 < sizeof key && word.data[i] > ' '; i++)
    key[i] = (char)word.data[i];
  SD_AUTO_BUFFER out = {0};
  mrt_greeting_encode(&out, "client", key, timeout_s);
  mrt_greeting again;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_greeting_decode(sd_buffer_bytes(&out), &again, &err), &err);
  SD_FUZZ_REQUIRE(again.size == out.size && mrt_greeting_names(&again, "client", key) &&
                      !mrt_greeting_names(&again, "server", key),
                  "wrong-result", "a greeting does not name the key that it was made with");
  double read_s = mrt_greeting_timeout(&again);
  SD_FUZZ_REQUIRE(read_s == timeout_s || fabs(read_s / timeout_s - 1) < 1e-6 || timeout_s > 1e308,
                  "wrong-result", "a timeout of %g came back as %g", timeout_s, read_s);
}

static void run(sd_fuzz_input *input) {
  sd_bytes bytes = sd_fuzz_rest(input);
  mrt_greeting greeting;
  sd_error err;
  if (mrt_greeting_decode(bytes, &greeting, &err) != SD_OK) return;
  bytes.size = greeting.size;
  for (size_t size = 0; size < bytes.size; size += size < 8 ? 1 : 64) check_prefix(bytes, size);
  if (greeting.status == MRT_RPC_MAGIC) {
    check_round_trip(greeting.key, mrt_greeting_timeout(&greeting));
    return;
  }
  SD_AUTO_BUFFER out = {0};
  mrt_refusal_encode(&out, greeting.status);
  SD_FUZZ_REQUIRE(out.size == bytes.size && memcmp(out.data, bytes.data, out.size) == 0,
                  "wrong-result", "a refusal is written differently from how it was read");
}

SD_FUZZ_TARGET(.summary = "the greeting that opens an RPC connection", .input_bytes_max = 1100,
               .run = run);
