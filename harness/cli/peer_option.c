#include "cli/peer_option.h"

sd_status sd_read_peer_option(const sd_arguments *arguments, sd_address *address, bool *is_tracker,
                              sd_error *err) {
  *is_tracker = sd_option_given(arguments, "tracker");
  if (*is_tracker == sd_option_given(arguments, "server"))
    return sd_fail(err, SD_INVALID, "%s\n  Give either --server HOST:PORT or --tracker HOST:PORT",
                   *is_tracker ? "there are two addresses" : "there is no address to connect to");
  const char *name = *is_tracker ? "tracker" : "server";
  if (sd_address_parse(sd_option_text(arguments, name), address, err) == SD_OK) return SD_OK;
  return sd_wrap(err, "--%s", name);
}
