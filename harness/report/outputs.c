#include "report/outputs.h"

#include "base/file.h"

const sd_option sd_output_options[] = {
    {"json", SD_OPTION_PATH, "FILE", .help = "Write the report as JSON"},
    {0},
};

sd_status sd_outputs_check(const sd_arguments *arguments, sd_error *err) {
  const char *path = sd_option_text(arguments, "json");
  return path ? sd_check_writable(path, err) : SD_OK;
}

sd_status sd_outputs_write(const sd_arguments *arguments, const sd_report *report, sd_error *err) {
  const char *path = sd_option_text(arguments, "json");
  if (!path) return SD_OK;
  SD_AUTO(json_t) *json = sd_report_to_json(report);
  return sd_json_save(path, json, err);
}
