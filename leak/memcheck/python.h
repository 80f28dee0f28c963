// python.h: what the checkers need in order to say something useful about a Python process.
#pragma once

#include "leak/memcheck/diagnostic.h"

// Has Python take its objects from malloc, where a checker can see them, unless the user has chosen
// or the command's `words` lead to an interpreter that would refuse.
void sd_choose_python_allocator(const sd_strings *words, sd_strings *environment,
                                sd_report *report);

// Whether this is something that CPython does in every correct program. Give it a process's
// diagnostics in order. It may add a note.
bool sd_is_pythons_own(const sd_diagnostic *diagnostic, sd_report *report);
