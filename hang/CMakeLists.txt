pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET GLOBAL libelf)
sd_library(sd_hang LINKS sd_core PkgConfig::LIBELF m)
sd_tests(LINKS sd_hang)
