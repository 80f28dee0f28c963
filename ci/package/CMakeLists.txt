# What is installed beyond the programs, and the Debian package of it all.
include(Library.cmake)
include(Manual.cmake)
include(Debian.cmake)
sd_tests()
