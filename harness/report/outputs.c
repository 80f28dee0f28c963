#include "report/outputs.h"

#include "base/ci_log.h"
#include "base/file.h"
#include "base/io.h"
#include "process/interrupt.h"
#include "report/formats.h"
#include "report/terminal.h"

static void render_json(const sd_report *report, sd_buffer *out) {
  SD_AUTO(json_t) *json = sd_report_to_json(report);
  sd_json_write(json, out);
}

static void render_text(const sd_report *report, sd_buffer *out) {
  sd_screen screen = sd_plain_screen(out);
  sd_render_report(&screen, report);
}

// JSON comes first: the others can be made from it again.
const sd_format_entry sd_formats[] = {
    {"json", render_json, SD_ESCAPE_JSON},
    {"junit", sd_render_junit, SD_ESCAPE_XML},
    {"sarif", sd_render_sarif, SD_ESCAPE_JSON},
    {"markdown", sd_render_markdown, SD_ESCAPE_TEXT},
    {"html", sd_render_html, SD_ESCAPE_XML},
    {"text", render_text, SD_ESCAPE_TEXT},
    {0},
};

const sd_option sd_output_options[] = {
    {"json", SD_OPTION_PATH, "FILE",
     .help = "Write the report as JSON. Here and in the other formats, - is standard output"},
    {"junit", SD_OPTION_PATH, "FILE", .help = "Write the report as JUnit XML"},
    {"sarif", SD_OPTION_PATH, "FILE", .help = "Write the report as SARIF 2.1.0"},
    {"html", SD_OPTION_PATH, "FILE", .help = "Write the report as one HTML file, with pictures"},
    {"markdown", SD_OPTION_PATH, "FILE", .help = "Write a summary for a CI job's page"},
    {"text", SD_OPTION_PATH, "FILE", .help = "Write the text here instead of to standard error"},
    {0},
};

static bool is_standard_output(const char *path) { return strcmp(path, "-") == 0; }

static sd_status check_distinct(const sd_arguments *arguments, const sd_format_entry *format,
                                const char *path, sd_error *err) {
  for (const sd_format_entry *other = sd_formats; other < format; other++) {
    const char *other_path = sd_option_text(arguments, other->name);
    if (other_path && strcmp(other_path, path) == 0 && strcmp(path, "/dev/null") != 0)
      return sd_fail(err, SD_INVALID, "--%s and --%s both name %s\n  Give each a file of its own",
                     other->name, format->name, path);
  }
  return SD_OK;
}

sd_status sd_outputs_check(const sd_arguments *arguments, sd_error *err) {
  for (const sd_format_entry *format = sd_formats; format->name; format++) {
    const char *path = sd_option_text(arguments, format->name);
    if (!path) continue;
    SD_TRY(check_distinct(arguments, format, path, err));
    if (!is_standard_output(path) && sd_check_writable(path, err) != SD_OK)
      return sd_wrap(err, "--%s", format->name);
  }
  return SD_OK;
}

static sd_status write_format(const sd_format_entry *format, const char *path,
                              const sd_report *report, sd_error *err) {
  SD_AUTO_BUFFER rendered = {0};
  format->render(report, &rendered);
  SD_TRY(sd_buffer_check(&rendered, err));
  SD_AUTO_BUFFER text = {0};
  sd_append_log_safe(&text, sd_buffer_bytes(&rendered), format->escape);
  SD_TRY(sd_buffer_check(&text, err));
  if (!is_standard_output(path)) return sd_write_file(path, sd_buffer_bytes(&text), err);
  return sd_write_all(STDOUT_FILENO, text.data, text.size, SD_NO_DEADLINE, err);
}

static sd_status flush_standard_output(sd_error *err) {
  if (fflush(stdout) != 0) return sd_fail_errno(err, "cannot write to standard output");
  return ferror(stdout) ? sd_fail(err, SD_FAILED, "cannot write to standard output") : SD_OK;
}

sd_status sd_outputs_write(const sd_arguments *arguments, const sd_report *report, bool show,
                           sd_error *err) {
  sd_status status = SD_OK;
  // The files come first: they must not depend on anyone still reading our output.
  for (int to_output = 0; to_output <= 1; to_output++) {
    if (to_output) sd_interrupt_release();
    if (to_output && flush_standard_output(err) != SD_OK) status = err->status;
    for (const sd_format_entry *format = sd_formats; format->name; format++) {
      const char *path = sd_option_text(arguments, format->name);
      if (!path || is_standard_output(path) != to_output) continue;
      if (write_format(format, path, report, err) != SD_OK)
        status = sd_wrap(err, "--%s", format->name);
    }
  }
  if (show && !sd_option_given(arguments, "text") && sd_print_report(report, err) != SD_OK)
    status = sd_wrap(err, "standard error");
  return status;
}
