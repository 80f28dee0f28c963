// Which processes are judged, and over which part of the run.
#include <inttypes.h>
#include <math.h>

#include "leak/judge/growth.h"

enum { UNSEEN_MAX = 5 };
// What a block may cost beyond the bytes that were asked for.
static const double block_overhead = 48;
// A healthy heap fragments, and touches pages that it has long had.
static const double resident_gain_min = 1 << 20;

static sd_axis part_for(const sd_axis *whole, const sd_lifetime *lifetime) {
  // A process is not counted at the sample that first sees it, unless that is the very first.
  size_t first = lifetime->first_sample + (lifetime->first_sample > 0);
  sd_axis part = *whole;
  for (; part.count && *part.samples < first; part.count--) {
    part.samples++;
    part.x++;
  }
  while (part.count && part.samples[part.count - 1] > lifetime->last_sample) part.count--;
  return part;
}

static double span_of(const sd_axis *axis) {
  return axis->count ? sd_axis_end(axis) - axis->x[0] : 0;
}
static double progress_at_end(const sd_axis *part, const sd_axis *whole) {
  return (sd_axis_end(part) - whole->x[0]) / span_of(whole);
}

// The trials that ended while it was in sight.
static uint64_t trials_lived(const sd_history *history, const sd_lifetime *lifetime) {
  const sd_sample *samples = history->samples.items;
  return samples[lifetime->last_sample].trials - samples[lifetime->first_sample].trials + 1;
}

static bool can_be_judged(const sd_history *history, const sd_lifetime *lifetime,
                          const sd_axis *part, const sd_axis *whole) {
  if (part->count < SD_TREND_POINTS_MIN) return false;
  if (part->in_trials)
    return trials_lived(history, lifetime) >= SD_TRIALS_MIN ||
           span_of(part) >= 0.9 * span_of(whole);
  // Without trials to go by, a process that ends early may be one step of one, as a compiler is.
  return part->count >= SD_TRIALS_MIN * 9 / 10 && progress_at_end(part, whole) > 0.55;
}

// Late in a long run, samples are so far apart that a process can live many trials between them.
static bool was_sampled_too_thinly(const sd_history *history, const sd_lifetime *lifetime) {
  uint64_t trials = trials_lived(history, lifetime);
  if (trials < SD_TRIALS_MIN || trials < history->trials / SD_TRIALS_MIN) return false;
  SD_EACH(other, &history->lifetimes) {
    if (sd_lifetimes_are_alike(lifetime, *other)) return false;
  }
  return true;
}

// The shim may step aside in mid-run. What it had counted then ends with no verdict, however late.
static bool went_out_of_sight(const sd_history *history, const sd_lifetime *lifetime) {
  if (!lifetime->unseen) return false;
  SD_EACH(each, &history->lifetimes) {
    const sd_lifetime *before = *each;
    if (before->pid == lifetime->pid && before->last_sample + 1 == lifetime->first_sample &&
        !before->unseen && sd_lifetimes_are_alike(before, lifetime))
      return true;
  }
  return false;
}

// A worker is replaced if it took over from one that lived about as long, or if another took over
// from it with a good part of the run still to come.
static bool is_replaced(const sd_history *history, const sd_axis *whole,
                        const sd_lifetime *lifetime) {
  sd_axis own = part_for(whole, lifetime);
  SD_EACH(each, &history->lifetimes) {
    const sd_lifetime *other = *each;
    if (!sd_lifetimes_are_alike(lifetime, other) || (other->pid == lifetime->pid && other->unseen))
      continue;
    sd_axis part = part_for(whole, other);
    bool came_before = other->last_sample <= lifetime->first_sample + 1;
    bool came_after = other->first_sample + 1 >= lifetime->last_sample;
    if (came_before && 3 * span_of(&part) >= 2 * span_of(&own)) return true;
    if (came_after && progress_at_end(&own, whole) < 0.75 &&
        span_of(&part) >= fmin(span_of(whole) / 8, span_of(&own) / 2))
      return true;
  }
  return false;
}

static double counted_late_gain(const sd_lifetime *lifetime, const sd_axis *axis) {
  size_t ends[] = {axis->samples[sd_axis_middle(axis)], axis->samples[axis->count - 2]};
  sd_axis late = {.samples = ends, .count = SD_COUNT(ends)};
  double bytes[2] = {0}, items[2] = {0};
  SD_EACH(series, &lifetime->series) {
    sd_resource resource = (*series)->resource;
    if (resource == SD_RESOURCE_RESIDENT || resource == SD_RESOURCE_RESERVATION) continue;
    sd_series_add_to(*series, SD_BYTES, &late, bytes);
    sd_series_add_to(*series, SD_ITEMS, &late, items);
  }
  return bytes[1] - bytes[0] + block_overhead * (items[1] - items[0]);
}

// Where the shim counts, resident memory is news only if its counts do not account for it.
static bool is_news(const sd_growth *resident, const sd_growths *growths, size_t first) {
  double gain = resident->byte_rate * span_of(&resident->axis) / 2;
  if (resident->downgrade || gain < resident_gain_min) return false;
  for (size_t i = first; i < growths->count; i++) {
    sd_growth_kind kind = sd_growth_kind_of(&growths->items[i]);
    if (kind == SD_GROWTH_THREAD || kind == SD_GROWTH_DEVICE) return false;
  }
  return 2 * counted_late_gain(resident->holder, &resident->axis) < gain;
}

static void weigh_resident_memory(sd_growths *growths, size_t first) {
  for (size_t i = growths->count; i-- > first;) {
    sd_growth *growth = &growths->items[i];
    if (growth->resource != SD_RESOURCE_RESIDENT || growth->holder->unseen) continue;
    if (!is_news(growth, growths, first)) {
      sd_growth_free(growth);
      *growth = growths->items[--growths->count];
    } else if (growth->holder->hides_objects) {
      growth->object_rate = growth->byte_rate;
    } else {
      growth->downgrade = SD_DOWNGRADE_RESIDENT;
    }
  }
}

static void search_lifetime(const sd_history *history, const sd_lifetime *lifetime,
                            const sd_axis *whole, sd_growths *growths) {
  size_t first = growths->count;
  sd_axis part = part_for(whole, lifetime);
  sd_search_growths(history, lifetime, part, growths);
  sd_search_phases(history, lifetime, part, first, growths);
  weigh_resident_memory(growths, first);
  if (first == growths->count || !is_replaced(history, whole, lifetime)) return;
  for (size_t i = first; i < growths->count; i++)
    growths->items[i].downgrade = SD_DOWNGRADE_REPLACED;
}

void sd_search_lifetimes(const sd_history *history, const sd_axis *whole, sd_growths *out,
                         sd_strings *unseen) {
  size_t unseen_count = 0;
  SD_EACH(each, &history->lifetimes) {
    const sd_lifetime *lifetime = *each;
    sd_axis part = part_for(whole, lifetime);
    const char *gap = NULL;
    if (can_be_judged(history, lifetime, &part, whole)) {
      gap = lifetime->unseen;
      search_lifetime(history, lifetime, whole, out);
    } else if (went_out_of_sight(history, lifetime)) {
      gap = lifetime->unseen;
    } else if (whole->in_trials && was_sampled_too_thinly(history, lifetime)) {
      gap = "it was not judged, because too few samples fell within its life\n  Watch it in a run "
            "of its own";
    }
    if (gap && unseen_count++ < UNSEEN_MAX)
      sd_strings_add(unseen, "pid %d (%s): %s", lifetime->pid, sd_lifetime_title(lifetime), gap);
  }
  if (unseen_count > UNSEEN_MAX)
    sd_strings_add(unseen, "and %zu more processes", unseen_count - UNSEEN_MAX);
}
