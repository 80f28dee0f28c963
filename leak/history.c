#include "leak/history.h"

#include <inttypes.h>
#include <stdio.h>

sd_amount sd_series_latest(const sd_series *series) {
  size_t count = series->changes.count;
  return count ? series->changes.items[count - 1].amount : (sd_amount){{0}};
}

void sd_series_record(sd_series *series, size_t sample, sd_amount amount) {
  sd_amount latest = sd_series_latest(series);
  if (memcmp(&latest, &amount, sizeof amount) == 0) return;
  // Most series never change again after start-up, and there may be a hundred thousand.
  if (!series->changes.items) {
    series->changes.capacity = 2;
    series->changes.items = sd_alloc(series->changes.capacity, sizeof(sd_change));
  }
  *SD_PUSH(&series->changes) = (sd_change){sample, amount};
}

void sd_series_link(sd_series *series, uint32_t stack) {
  SD_EACH(known, &series->points_to) {
    if (*known == stack) return;
  }
  if (stack && stack != series->stack) *SD_PUSH(&series->points_to) = stack;
}

static void clear_series(sd_series *series) {
  free(series->example);
  free(series->changes.items);
  free(series->points_to.items);
}

sd_series *sd_lifetime_add_series(sd_lifetime *lifetime, sd_resource resource, uint32_t stack) {
  sd_series *series = sd_alloc(1, sizeof *series);
  series->resource = resource;
  series->stack = stack;
  *SD_PUSH(&lifetime->series) = series;
  return series;
}

void sd_lifetime_drop_settled(sd_lifetime *lifetime, size_t sample) {
  size_t kept = 0;
  SD_EACH(each, &lifetime->series) {
    sd_series *series = *each;
    if (series->changes.count && series->changes.items[series->changes.count - 1].sample > sample) {
      lifetime->series.items[kept++] = series;
    } else {
      clear_series(series);
      free(series);
    }
  }
  lifetime->series.count = kept;
  if (kept) return;
  free(SD_MOVE(lifetime->series.items));
  lifetime->series.capacity = 0;
}

sd_lifetime *sd_history_add_lifetime(sd_history *history, pid_t pid, const char *name) {
  sd_lifetime *lifetime = sd_alloc(1, sizeof *lifetime);
  lifetime->pid = pid;
  snprintf(lifetime->name, sizeof lifetime->name, "%s", name);
  lifetime->first_sample = history->samples.count ? history->samples.count - 1 : 0;
  lifetime->last_sample = lifetime->first_sample;
  *SD_PUSH(&history->lifetimes) = lifetime;
  return lifetime;
}

const char *sd_history_share_text(sd_history *history, const char *text) {
  if (!text) return NULL;
  if (!history->texts) history->texts = sd_must(json_object());
  SD_AUTO(json_t) *valid = sd_json_string(text);
  json_t *known = json_object_get(history->texts, json_string_value(valid));
  if (!known) known = sd_json_set(history->texts, json_string_value(valid), json_incref(valid));
  return json_string_value(known);
}

sd_history_stack *sd_history_add_stack(sd_history *history, uint32_t id, const uint32_t *calls,
                                       size_t count) {
  sd_history_stack *stack = SD_PUSH(&history->stacks);
  stack->id = id;
  for (size_t i = 0; i < count; i++) *SD_PUSH(&stack->calls) = calls[i];
  return stack;
}

static int compare_id(const void *key, const void *item) {
  uint32_t wanted = *(const uint32_t *)key, id = ((const sd_history_stack *)item)->id;
  return (wanted > id) - (wanted < id);
}

sd_history_stack *sd_history_find_stack(const sd_history *history, uint32_t id) {
  if (!history->stacks.count) return NULL;
  return bsearch(&id, history->stacks.items, history->stacks.count, sizeof(sd_history_stack),
                 compare_id);
}

static uint32_t position_of(sd_history *history, const sd_frame *frame) {
  if (!history->frame_index) history->frame_index = sd_must(json_object());
  SD_AUTO_FREE char *key =
      sd_format("%s\n%s\n%s\n%d %" PRIx64 " %d %d", frame->function ? frame->function : "",
                frame->file ? frame->file : "", frame->module ? frame->module : "", frame->line,
                frame->offset, frame->inlined, frame->python);
  const json_t *known = json_object_get(history->frame_index, key);
  if (known) return (uint32_t)json_integer_value(known);
  size_t position = history->frames.frames.count;
  sd_stack_add_frame(&history->frames, frame);
  json_object_set_new_nocheck(history->frame_index, key, json_integer((json_int_t)position));
  return (uint32_t)position;
}

void sd_history_name_stack(sd_history *history, sd_history_stack *stack, const sd_stack *names) {
  stack->frames.count = 0;
  SD_EACH(frame, &names->frames) *SD_PUSH(&stack->frames) = position_of(history, frame);
}

sd_stack sd_history_frames(const sd_history *history, uint32_t id) {
  sd_stack names = {0};
  const sd_history_stack *stack = sd_history_find_stack(history, id);
  for (size_t i = 0; stack && i < stack->frames.count; i++)
    sd_stack_add_frame(&names, &history->frames.frames.items[stack->frames.items[i]]);
  return names;
}

void sd_history_free(sd_history *history) {
  SD_EACH(lifetime, &history->lifetimes) {
    sd_lifetime_drop_settled(*lifetime, SIZE_MAX);
    free((*lifetime)->title);
    free((*lifetime)->unseen);
    free(*lifetime);
  }
  for (size_t i = 0; i < SD_RESOURCES; i++) clear_series(&history->totals[i]);
  SD_EACH(stack, &history->stacks) {
    sd_ids_free(&stack->calls);
    sd_ids_free(&stack->frames);
  }
  free(history->stacks.items);
  sd_stack_free(&history->frames);
  json_decref(history->frame_index);
  json_decref(history->texts);
  free(history->lifetimes.items);
  free(history->samples.items);
  *history = (sd_history){0};
}
