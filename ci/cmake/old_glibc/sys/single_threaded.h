// Found only where glibc, before 2.32, has no such header. Zero means "there may be threads".
#pragma once

enum { __libc_single_threaded = 0 };
