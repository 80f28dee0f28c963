sd_library(sd_leak LINKS sd_core PkgConfig::LIBXML2 PkgConfig::LIBDW m EXCEPT shim)
sd_tests(LINKS sd_leak)
