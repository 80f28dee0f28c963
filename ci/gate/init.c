#include "ci/gate/init.h"

#include "base/text.h"
#include "ci/gate/fields.h"
#include "ci/gate/plan.h"

static sd_status check_utf8(const char *word, sd_error *err) {
  for (sd_bytes rest = sd_bytes_of(word); rest.size;) {
    uint32_t code_point = 0;
    size_t size = sd_utf8_decode(rest, &code_point);
    if (!size)
      return sd_fail(err, SD_INVALID,
                     "'%.200s' is not UTF-8, so YAML cannot hold it\n  Put the command in a script",
                     word);
    rest = (sd_bytes){rest.data + size, rest.size - size};
  }
  return SD_OK;
}

sd_status sd_first_gate_file(const char *const *command, const char *mark, sd_buffer *out,
                             sd_error *err) {
  SD_AUTO_BUFFER words = {0};
  for (const char *const *word = command; *word; word++) {
    SD_TRY(check_utf8(*word, err));
    if (word != command) sd_buffer_printf(&words, ", ");
    sd_append_yaml(&words, *word);
  }
  SD_AUTO_BUFFER pattern = {0};
  if (mark) SD_TRY(check_utf8(mark, err));
  sd_append_yaml(&pattern, mark ? mark : "^trial");
  sd_buffer_printf(
      out,
      "# `shakedown gate` runs these checks in this folder. The keys under a tool are\n"
      "# its long options: see `shakedown run --help`.\n"
      "format: %d\n"
      "checks:\n"
      "  - name: it neither hangs nor grows\n"
      "    run:\n"
      "      command: [%s]\n",
      SD_GATE_FORMAT, sd_buffer_text(&words));
  if (!mark)
    sd_buffer_printf(
        out, "      # Growth is only a warning until trials are marked: by the job itself,\n"
             "      # or by a pattern for a line that it prints after each trial.\n");
  sd_buffer_printf(out, "      %smark: %s\n      timeout: 30m\n", mark ? "" : "# ",
                   sd_buffer_text(&pattern));
  return sd_buffer_check(out, err);
}
