// manual.h: a program's manual, made from the same tables as its --help.
#pragma once

#include "base/program.h"

typedef enum sd_manual_style { SD_MANUAL_MAN, SD_MANUAL_MARKDOWN } sd_manual_style;

void sd_write_manual(const sd_program *program, sd_manual_style kind, FILE *to);

// Appends the option's help, with its choices, its default and whether it may be repeated.
void sd_describe_option(const sd_option *option, sd_buffer *out);
