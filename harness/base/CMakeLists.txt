sd_library(sd_base LINKS Threads::Threads PkgConfig::JANSSON m)
set_property(SOURCE program.c PROPERTY COMPILE_DEFINITIONS SD_VERSION="${PROJECT_VERSION}")
sd_tests(LINKS sd_base)
