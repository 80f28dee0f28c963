sd_library(sd_core LINKS sd_base PkgConfig::JANSSON PkgConfig::LIBDW ${SD_DEMANGLER})
sd_tests(LINKS sd_core)
