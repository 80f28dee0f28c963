#include "probe/guard.h"

#include "testing/test.h"

// The guard does no I/O, so nothing here is connected to or looked up.
SD_TEST(only_plain_loopback_passes_without_the_flag) {
  static const struct {
    const char *host;
    sd_status want;
  } rows[] = {{"127.0.0.1", SD_OK},
              {"127.255.0.9", SD_OK},
              {"::1", SD_OK},
              {"::ffff:127.0.0.1", SD_OK},
              {"localhost", SD_OK},
              {"0.0.0.0", SD_INVALID},
              {"::", SD_INVALID},
              {"192.0.2.127", SD_INVALID},
              {"::ffff:192.0.2.1", SD_INVALID},
              {"2001:db8::1", SD_INVALID},
              {"board.invalid", SD_INVALID},
              {"127.0.0.1.invalid", SD_INVALID},
              {"localhost.invalid", SD_INVALID},
              {"0127.0.0.1", SD_INVALID}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].host);
    sd_address address;
    sd_error err;
    sd_require_ok(sd_address_make(rows[i].host, 9090, &address, &err), &err);
    sd_expect_status(sd_guard_address(&address, false, &err), rows[i].want);
    sd_expect_status(sd_guard_address(&address, true, &err), SD_OK);
  }
}
