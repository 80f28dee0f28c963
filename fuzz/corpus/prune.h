// prune.h: shrinking a corpus with its engine's own tool.
#pragma once

#include "fuzz/engine/subject.h"

// Removes the inputs that reach no code of their own, and those that fail. It only ever removes
// files, so it may be killed at any moment. `by_edges_alone` ignores how often an edge is taken,
// and keeps far fewer.
SD_MUST_USE sd_status sd_corpus_prune(const sd_subject *subject, const sd_conditions *conditions,
                                      const char *corpus, bool by_edges_alone, sd_error *err);
