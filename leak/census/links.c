// Blocks that point to one another, or name a child or descriptor, make one finding with it.
#include "leak/census/internal.h"
#include "process/maps.h"

enum { WORDS_PROBED = 32, WORD = sizeof(uint64_t) };

static uint32_t site_of_heap_block(pid_t pid, uint64_t block, size_t *words) {
  uint64_t size_word, tag;
  if (!sd_peek(pid, block - WORD, &size_word, WORD)) return 0;
  uint64_t size = sd_chunk_usable(size_word) - WORD;
  if (!sd_peek(pid, block + size, &tag, WORD) || tag >> SD_TAG_CHECK_SHIFT != sd_tag_check(block))
    return 0;
  *words = (size - ((tag >> SD_TAG_SLACK_SHIFT) & SD_TAG_SLACK_MAX)) / WORD;
  return sd_tag_site(tag);
}

// A reference to an object skips what Python keeps before it, which is up to two heads' size.
static uint32_t site_of_small_object(pid_t pid, uint64_t object, size_t *words) {
  sd_object_head heads[3];
  if (!sd_peek(pid, object - sizeof heads, heads, sizeof heads)) return 0;
  for (size_t i = SD_COUNT(heads); i-- > 0; object -= sizeof *heads) {
    if (heads[i].check != sd_object_check(object)) continue;
    *words = heads[i].size / WORD;
    return heads[i].site;
  }
  return 0;
}

// The site of a live, counted block, and its size in words; or 0.
static uint32_t site_of_block(const sd_member *process, uint64_t block, size_t *words) {
  if (block < 65536 || block % SD_MALLOC_ALIGNMENT || block >> SD_ADDRESS_BITS) return 0;
  uint32_t site =
      process->lifetime->runs_python ? site_of_small_object(process->pid, block, words) : 0;
  return site ? site : site_of_heap_block(process->pid, block, words);
}

// Any small number is some descriptor's, so it must be the last of those that one stack made.
static uint32_t stack_of_descriptor(sd_census *census, const sd_member *process, uint32_t fd) {
  const sd_slot *slot = sd_census_slot(census, process);
  if (!slot || fd <= STDERR_FILENO || fd >= SD_FDS_HINTED - 1) return 0;
  uint32_t site = slot->fds[fd].site;
  return site == slot->fds[fd + 1].site ? 0 : sd_site_stack(census->shared, site);
}

void sd_probe_block(sd_census *census, const sd_member *process, uint64_t block,
                    sd_series *series) {
  pid_t pid = process->pid;
  uint64_t words[WORDS_PROBED];
  size_t count = 0, ignored;
  if (site_of_block(process, block, &count) != series->stack) return;
  if (count > WORDS_PROBED) count = WORDS_PROBED;
  if (!sd_peek(pid, block, words, count * WORD)) return;
  for (size_t i = 0; i < count; i++) {
    sd_series_link(series,
                   sd_site_stack(census->shared, site_of_block(process, words[i], &ignored)));
    // Python's objects are full of small numbers, such as sizes and counts of references.
    for (int shift = 0; series->resource == SD_RESOURCE_HEAP && shift < 64; shift += 32) {
      uint32_t number = (uint32_t)(words[i] >> shift);
      sd_series_link(series, sd_stack_of_child(census, pid, (pid_t)number));
      sd_series_link(series, stack_of_descriptor(census, process, number));
    }
  }
}
