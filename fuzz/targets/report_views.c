// Links: sd_report PkgConfig::LIBXML2
#include <libxml/parser.h>

#include "base/text.h"
#include "fuzz/support/target.h"
#include "report/formats.h"
#include "report/screen.h"
#include "report/wrap.h"

static void require_printable(const char *format, const sd_buffer *out) {
  SD_AUTO_BUFFER printable = {0};
  sd_append_printable(&printable, sd_buffer_bytes(out), true);
  SD_FUZZ_REQUIRE(printable.size == out->size, "wrong-result", "%s holds a control character",
                  format);
}

static void require_fitting_lines(const sd_buffer *out) {
  SD_AUTO_FREE char *copy = sd_copy_text(sd_buffer_text(out));
  for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
    SD_FUZZ_REQUIRE(sd_text_width(line) <= SD_SCREEN_WIDTH, "wrong-result", "a line is too wide");
}

static void require_xml(const sd_buffer *out) {
  xmlDoc *document =
      xmlReadMemory(sd_buffer_text(out), (int)out->size, NULL, NULL, XML_PARSE_NONET);
  SD_FUZZ_REQUIRE(document, "wrong-result", "the JUnit file is not XML");
  xmlFreeDoc(document);
}

static void run(sd_fuzz_input *input) {
  SD_AUTO(json_t) *json = NULL;
  SD_AUTO(sd_report) *report = NULL;
  sd_error err;
  if (sd_json_parse(sd_fuzz_rest(input), &json, &err) != SD_OK) return;
  if (sd_report_from_json(json, &report, &err) != SD_OK) return;
  for (const sd_format_entry *format = sd_formats; format->name; format++) {
    SD_AUTO_BUFFER out = {0};
    format->render(report, &out);
    SD_FUZZ_REQUIRE_OK(sd_buffer_check(&out, &err), &err);
    bool is_json = strcmp(format->name, "json") == 0 || strcmp(format->name, "sarif") == 0;
    if (!is_json) require_printable(format->name, &out);
    if (strcmp(format->name, "text") == 0) require_fitting_lines(&out);
    if (strcmp(format->name, "junit") == 0) require_xml(&out);
    if (strcmp(format->name, "html") == 0)
      SD_FUZZ_REQUIRE(!strstr(sd_buffer_text(&out), "<script"), "wrong-result",
                      "text became markup");
  }
}

SD_FUZZ_TARGET(.summary = "saved reports, written in every format", .run = run);
