// Blocks that point to one another leak together, and make one finding.
#include <sys/uio.h>

#include "leak/census/internal.h"

enum { WORDS_PROBED = 32, WORD = sizeof(uint64_t) };

static bool peek(pid_t pid, uint64_t address, void *out, size_t size) {
  struct iovec here = {out, size}, there = {(void *)address, size};
  return process_vm_readv(pid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

// The site of a live, counted block, and the words before its tag; or 0.
static uint32_t site_of_block(pid_t pid, uint64_t block, size_t *words) {
  uint64_t size_word, tag;
  if (block < 65536 || block % 16 || block >> 47 || !peek(pid, block - WORD, &size_word, WORD))
    return 0;
  uint64_t size = sd_chunk_usable(size_word) - WORD;
  if (!peek(pid, block + size, &tag, WORD) || tag >> SD_TAG_CHECK_SHIFT != sd_tag_check(block))
    return 0;
  *words = (size - ((tag >> SD_TAG_SLACK_SHIFT) & SD_TAG_SLACK_MAX)) / WORD;
  return sd_tag_site(tag);
}

void sd_probe_block(pid_t pid, uint64_t block, sd_series *series) {
  uint64_t words[WORDS_PROBED];
  size_t count = 0, ignored;
  if (site_of_block(pid, block, &count) != series->stack) return;
  if (count > WORDS_PROBED) count = WORDS_PROBED;
  if (!peek(pid, block, words, count * WORD)) return;
  for (size_t i = 0; i < count; i++) {
    uint32_t site = site_of_block(pid, words[i], &ignored);
    sd_series_link(series, site);
  }
}
