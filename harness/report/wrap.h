// wrap.h: breaking text into lines that fit a terminal. The lines are printable, whatever went in.
#pragma once

#include "base/memory.h"

// The columns that printable text takes.
size_t sd_text_width(const char *text);

// Appends at least one line. Breaks at spaces where it can, and keeps the text's own line feeds.
void sd_wrap_prose(const char *text, size_t width, sd_strings *lines);

// Breaks a shell command with backslashes, so that it still works when pasted. The first line has
// `indent` spaces before it already; the others come with theirs, or none in the middle of a word.
void sd_wrap_shell(const char *command, size_t indent, size_t width, sd_strings *lines);

// One line of at most `width` columns, which ends in "..." if it was cut. The caller frees it.
char *sd_shorten(const char *text, size_t width);
