#include "ci/gate/ports.h"

#include <string.h>

#include "base/net.h"

// *listener holds the port meanwhile, so that the next placeholder gets another.
static sd_status fill(sd_strings *words, const char *placeholder, int *listener, sd_error *err) {
  sd_address address = SD_LOOPBACK(0);
  SD_EACH(word, words) {
    for (const char *found; (found = strstr(*word, placeholder));) {
      if (*listener < 0) SD_TRY(sd_listen(&address, listener, err));
      sd_set_text(word, "%.*s%d%s", (int)(found - *word), *word, address.port,
                  found + strlen(placeholder));
    }
  }
  return SD_OK;
}

sd_status sd_fill_ports(sd_strings *words, sd_error *err) {
  SD_AUTO_FD first = -1;
  SD_AUTO_FD second = -1;
  SD_TRY(fill(words, "@PORT@", &first, err));
  return fill(words, "@PORT2@", &second, err);
}
