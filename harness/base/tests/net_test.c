#include "base/net.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/io.h"
#include "testing/test.h"

SD_TEST(addresses_are_parsed_or_refused) {
  static const struct {
    const char *text;
    bool valid;
  } rows[] = {
      {"127.0.0.1:9190", true}, {"[::1]:0", true},     {"board-7.lab:65535", true},
      {"127.0.0.1", false},     {":9190", false},      {"[]:1", false},
      {"host:", false},         {"host:65536", false}, {"host:-1", false},
      {"host:9x", false},       {"a\033[2J:1", false}, {"host:99999999999999999999", false}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].text);
    sd_address address;
    sd_error err;
    sd_status status = sd_address_parse(rows[i].text, &address, &err);
    sd_expect_status(status, rows[i].valid ? SD_OK : SD_INVALID);
    if (status == SD_OK) sd_expect_text(sd_address_format(&address).text, rows[i].text);
  }
}

SD_TEST(loopback_is_told_from_other_hosts) {
  sd_expect(sd_address_is_loopback(&(sd_address){"127.8.0.1"}));
  sd_expect(sd_address_is_loopback(&(sd_address){"::1"}));
  sd_expect(!sd_address_is_loopback(&(sd_address){"0.0.0.0"}));
  sd_expect(!sd_address_is_loopback(&(sd_address){"192.0.2.1"}));
}

SD_TEST(a_connection_carries_bytes_without_delay) {
  sd_address address = SD_LOOPBACK(0), peer;
  SD_AUTO_FD listener = -1, second = -1, client = -1, server = -1;
  sd_deadline deadline = sd_deadline_in(sd_test_seconds(20));
  sd_error err;
  sd_require_ok(sd_listen(&address, &listener, &err), &err);
  sd_expect_status(sd_accept(listener, sd_deadline_in(0), &server, NULL, &err), SD_TIMEOUT);
  sd_expect_status(sd_listen(&address, &second, &err), SD_SYSTEM);
  sd_expect_int(err.os_error, EADDRINUSE);

  sd_require_ok(sd_connect(&address, deadline, &client, &err), &err);
  sd_require_ok(sd_accept(listener, deadline, &server, &peer, &err), &err);
  sd_expect_text(peer.host, "127.0.0.1");
  int no_delay = 0;
  getsockopt(server, IPPROTO_TCP, TCP_NODELAY, &no_delay, &(socklen_t){sizeof no_delay});
  sd_expect(no_delay);
  char text[3] = "";
  sd_require_ok(sd_write_all(client, "hi", 2, deadline, &err), &err);
  sd_require_ok(sd_read_exact(server, text, 2, deadline, &err), &err);
  sd_expect_text(text, "hi");
}

SD_TEST(a_refusal_names_the_address) {
  sd_address address = SD_LOOPBACK(0);
  SD_AUTO_FD listener = -1, client = -1;
  sd_error err;
  sd_require_ok(sd_listen(&address, &listener, &err), &err);
  sd_close(&listener);
  sd_expect_status(sd_connect(&address, sd_deadline_in(20), &client, &err), SD_SYSTEM);
  sd_expect_int(err.os_error, ECONNREFUSED);
  sd_expect_contains(err.message, sd_address_format(&address).text);
}
