#include "runtime/measure/tuning/ranking.h"

#include <jansson.h>

#include "base/file.h"
#include "base/text.h"

enum { MESSAGE_LINES_MAX = 5 };

typedef struct short_text {
  char text[256];
} short_text;

static short_text describe_time(double seconds) {
  short_text out;
  if (seconds >= 1) snprintf(out.text, sizeof out.text, "%.3f s", seconds);
  else if (seconds >= 1e-3) snprintf(out.text, sizeof out.text, "%.3f ms", seconds * 1e3);
  else snprintf(out.text, sizeof out.text, "%.3f us", seconds * 1e6);
  return out;
}

static short_text name_of(const mrt_trial *trial) {
  short_text out = {"(no parameters)"};
  size_t used = 0;
  for (const char *const *define = trial->defines; *define && used < sizeof out.text; define++)
    used += (size_t)snprintf(out.text + used, sizeof out.text - used, used ? " %s" : "%s", *define);
  return out;
}

static void print_foreign_line(FILE *out, const char *prefix, const char *text, size_t size) {
  SD_AUTO_BUFFER line = {0};
  sd_append_printable(&line, (sd_bytes){(const uint8_t *)text, size}, false);
  fprintf(out, "%s%s\n", prefix, sd_buffer_text(&line));
}

static void print_outcome(const mrt_status_board *board, const mrt_trial *trial) {
  fprintf(board->out, "[%zu/%zu] %s: %s\n", board->ended, board->search->count, name_of(trial).text,
          trial->outcome == MRT_MEASURED ? describe_time(trial->seconds).text
                                         : mrt_outcome_name(trial->outcome));
  const char *message = mrt_trial_message(trial);
  for (int lines = 0; *message && lines < MESSAGE_LINES_MAX; lines++) {
    size_t size = strcspn(message, "\n");
    print_foreign_line(board->out, "    ", message, size);
    message += size + (message[size] == '\n');
  }
}

void mrt_status_board_close(mrt_status_board *board) {
  if (board->has_status_line) fputs("\r\033[K", board->out);
  board->has_status_line = false;
}

static void draw_status_line(mrt_status_board *board) {
  if (!board->has_named_device) fputs("waiting for the device", board->out);
  else
    fprintf(board->out, "built %zu, finished %zu of %zu", board->built, board->ended,
            board->search->count);
  if (board->best) fprintf(board->out, ", best %s", describe_time(board->best->seconds).text);
  board->has_status_line = true;
}

void mrt_status_board_update(mrt_status_board *board, const mrt_trial *trial) {
  bool is_terminal = isatty(fileno(board->out));
  mrt_status_board_close(board);
  const char *device = board->search->device_name;
  if (*device && !board->has_named_device)
    print_foreign_line(board->out, "device: ", device, strlen(device));
  board->has_named_device = *device;
  if (trial && trial->outcome == MRT_PENDING) {
    board->built++;
  } else if (trial) {
    board->ended++;
    bool measured = trial->outcome == MRT_MEASURED;
    if (measured && (!board->best || trial->seconds < board->best->seconds)) board->best = trial;
    if (!measured || !is_terminal) print_outcome(board, trial);
  }
  if (is_terminal) draw_status_line(board);
  fflush(board->out);
}

static int compare_trials(const void *left, const void *right) {
  const mrt_trial *a = *(const mrt_trial *const *)left, *b = *(const mrt_trial *const *)right;
  int order = (b->outcome == MRT_MEASURED) - (a->outcome == MRT_MEASURED);
  if (!order) order = (a->seconds > b->seconds) - (a->seconds < b->seconds);
  return order ? order : (a > b) - (a < b);
}

// The caller frees *out.
static sd_status rank(const mrt_search *search, const mrt_trial ***out, sd_error *err) {
  *out = calloc(search->count + 1, sizeof **out);
  if (!*out) return sd_fail(err, SD_NO_MEMORY, "out of memory ranking the candidates");
  for (size_t i = 0; i < search->count; i++) (*out)[i] = &search->trials[i];
  qsort(*out, search->count, sizeof **out, compare_trials);
  return SD_OK;
}

static const double *samples_of(const mrt_trial *trial, size_t *count) {
  *count = trial->samples->size / sizeof(double);
  return (const double *)(const void *)trial->samples->data;
}

static double ratio(double a, double b) { return b > 0 ? a / b : 0; }

static void print_row(FILE *out, const mrt_problem *problem, const mrt_trial *const *ranked,
                      size_t row) {
  const mrt_trial *trial = ranked[row];
  size_t count;
  const double *samples = samples_of(trial, &count);
  fprintf(out, "%4zu %12s %6.1f%% %7.2fx", row + 1, describe_time(trial->seconds).text,
          100 * ratio(samples[count - 1] - samples[0], trial->seconds),
          ratio(trial->seconds, ranked[0]->seconds));
  if (problem->operations > 0)
    fprintf(out, " %8.2f", ratio(problem->operations, trial->seconds) / 1e9);
  fprintf(out, "  %s\n", name_of(trial).text);
}

static size_t count_outcome(const mrt_search *search, mrt_outcome outcome) {
  size_t count = 0;
  for (size_t i = 0; i < search->count; i++) count += search->trials[i].outcome == outcome;
  return count;
}

static void print_tally(FILE *out, const mrt_problem *problem, const mrt_search *search) {
  static const mrt_outcome failures[] = {MRT_BUILD_ERROR, MRT_BUILD_TIMEOUT, MRT_RUN_ERROR,
                                         MRT_RUN_TIMEOUT};
  size_t measured = count_outcome(search, MRT_MEASURED),
         pending = count_outcome(search, MRT_PENDING);
  fprintf(out, "%zu of %zu measured", measured, search->count);
  if (measured) fputs(problem->expected ? ", results checked" : ", results unchecked", out);
  for (size_t i = 0; i < SD_COUNT(failures); i++) {
    size_t count = count_outcome(search, failures[i]);
    if (count)
      fprintf(out, "; %zu %s%s", count, mrt_outcome_name(failures[i]), count > 1 ? "s" : "");
  }
  if (pending) fprintf(out, "; %zu not finished", pending);
  fputc('\n', out);
}

sd_status mrt_ranking_print(FILE *out, const mrt_problem *problem, const mrt_search *search,
                            size_t rows_max, sd_error *err) {
  SD_AUTO_FREE const mrt_trial **ranked = NULL;
  SD_TRY(rank(search, &ranked, err));
  for (size_t row = 0; row < rows_max && ranked[row] && ranked[row]->outcome == MRT_MEASURED;
       row++) {
    if (row == 0)
      fprintf(out, "rank         time  spread  to best%s  candidate\n",
              problem->operations > 0 ? "  GFLOP/s" : "");
    print_row(out, problem, ranked, row);
  }
  print_tally(out, problem, search);
  return fflush(out) == 0 ? SD_OK : sd_fail_errno(err, "cannot write the ranking");
}

// JSON must be valid UTF-8, which a compiler's or a server's text need not be.
static json_t *json_of_text(const char *text) {
  SD_AUTO_BUFFER printable = {0};
  sd_append_printable(&printable, sd_bytes_of(text), true);
  return printable.failed ? NULL : json_string(sd_buffer_text(&printable));
}

static json_t *json_of_trial(const mrt_trial *trial) {
  json_auto_t *parameters = json_object();
  for (const char *const *define = trial->defines; *define; define++) {
    size_t size = strcspn(*define, "=");
    if (json_object_setn_new(parameters, *define, size, json_string(*define + size + 1)))
      return NULL;
  }
  const char *outcome = mrt_outcome_name(trial->outcome);
  if (trial->outcome != MRT_MEASURED)
    return json_pack("{sO ss so}", "parameters", parameters, "outcome", outcome, "message",
                     json_of_text(mrt_trial_message(trial)));
  size_t count;
  const double *seconds = samples_of(trial, &count);
  json_auto_t *samples = json_array();
  for (size_t i = 0; i < count; i++)
    if (json_array_append_new(samples, json_real(seconds[i]))) return NULL;
  return json_pack("{sO ss sf sO}", "parameters", parameters, "outcome", outcome, "seconds",
                   trial->seconds, "samples", samples);
}

sd_status mrt_ranking_save(const char *path, const mrt_search *search, sd_error *err) {
  SD_AUTO_FREE const mrt_trial **ranked = NULL;
  SD_TRY(rank(search, &ranked, err));
  json_auto_t *candidates = json_array();
  bool complete = true;
  for (size_t i = 0; i < search->count; i++)
    complete &= json_array_append_new(candidates, json_of_trial(ranked[i])) == 0;
  json_auto_t *root = json_pack("{si so sO}", "format", MRT_RANKING_FORMAT, "device",
                                json_of_text(search->device_name), "candidates", candidates);
  SD_AUTO_FREE char *text = complete ? json_dumps(root, JSON_INDENT(1)) : NULL;
  if (!text) return sd_fail(err, SD_NO_MEMORY, "out of memory writing %s", path);
  return sd_write_file(path, sd_bytes_of(text), err);
}
