#include "fuzz/triage/finds.h"

#include <inttypes.h>

#include "fuzz/corpus/files.h"

enum { FIND_BYTES_MAX = 16 << 20 };

void sd_finds_free(sd_finds *finds) {
  SD_EACH(finding, finds) sd_finding_free(*finding);
  free(finds->items);
  *finds = (sd_finds){0};
}

char *sd_find_input_path(const char *finds_folder, const sd_finding *finding, const char *target) {
  return sd_format("%s/%016" PRIx64 "/%s.input", finds_folder, finding->fingerprint, target);
}

static sd_status write_part(const char *folder, const char *name, sd_bytes contents,
                            sd_error *err) {
  SD_AUTO_FREE char *path = sd_format("%s/%s", folder, name);
  return sd_write_file(path, contents, err);
}

sd_status sd_find_save(const sd_finding *finding, sd_bytes input, sd_bytes original,
                       sd_bytes output, sd_error *err) {
  const char *path = finding->input;
  SD_AUTO_FREE char *folder = sd_format("%.*s", (int)(sd_base_name(path) - path - 1), path);
  SD_TRY(sd_make_dirs(folder, err));
  SD_TRY(write_part(folder, "original", original, err));
  SD_TRY(sd_write_file(path, input, err));
  SD_TRY(write_part(folder, "output.txt", output, err));
  SD_AUTO(json_t) *json = sd_must(json_object());
  sd_json_set_integer(json, "format", SD_FIND_FORMAT);
  sd_json_set(json, "finding", sd_finding_to_json(finding));
  SD_AUTO_FREE char *record = sd_format("%s/find.json", folder);
  return sd_json_save(record, json, err);
}

sd_status sd_find_retire(const char *shard_path, const sd_finding *finding, char **to,
                         sd_error *err) {
  SD_AUTO_FREE char *from = sd_format("%s/finds/%016" PRIx64, shard_path, finding->fingerprint);
  *to = sd_format("%s/fixed/%016" PRIx64, shard_path, finding->fingerprint);
  sd_remove_tree(*to);
  SD_TRY(sd_make_dirs(*to, err));
  return rename(from, *to) == 0 ? SD_OK : sd_fail_errno(err, "cannot move %s", from);
}

sd_status sd_find_load(const char *folder, sd_finding **out, sd_error *err) {
  SD_AUTO_FREE char *record = sd_format("%s/find.json", folder);
  SD_AUTO(json_t) *json = NULL;
  SD_AUTO(sd_finding) *finding = NULL;
  SD_TRY(sd_json_load(record, FIND_BYTES_MAX, &json, err));
  if (sd_json_check_format(json, "a find", SD_FIND_FORMAT, err) != SD_OK ||
      sd_finding_from_json(json_object_get(json, "finding"), &finding, err) != SD_OK)
    return sd_wrap(err, "%s", record);
  const char *target = sd_json_text(finding->details, "target");
  if (!target || strchr(target, '/'))
    return sd_fail(err, SD_INVALID, "%s does not name its target", record);
  SD_AUTO_FREE char *input = sd_format("%s/%s.input", folder, target);
  sd_finding_move_input(finding, input);
  *out = SD_MOVE(finding);
  return SD_OK;
}

void sd_finds_load(const char *finds_folder, sd_finds *out, sd_strings *problems) {
  SD_AUTO_STRINGS folders = {0};
  sd_list_folders(finds_folder, &folders);
  SD_EACH(folder, &folders) {
    sd_finding *finding = NULL;
    sd_error err;
    sd_status status = sd_find_load(*folder, &finding, &err);
    if (status == SD_OK) *SD_PUSH(out) = finding;
    // Without its record it was cut off while being saved, and its turn's folder still has it.
    else if (status != SD_NOT_FOUND) sd_strings_add(problems, "%s", err.message);
  }
}
