# What is installed beyond the programs, and the Debian package of it all.
include(Library.cmake)
include(Manual.cmake)
include(Debian.cmake)
sd_tests()
if(BUILD_TESTING)
  # The tests build it against an installation. This only tells clang-tidy how to compile it.
  add_library(mrt_consumer OBJECT EXCLUDE_FROM_ALL tests/consumer/main.c)
endif()
