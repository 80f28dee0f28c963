pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET GLOBAL libelf)
sd_library(sd_process LINKS sd_base PkgConfig::LIBDW PkgConfig::LIBELF ${SD_DEMANGLER} m)
sd_tests(LINKS sd_process)
