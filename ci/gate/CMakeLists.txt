sd_library(sd_gate LINKS sd_watch PkgConfig::LIBYAML)
sd_tests(LINKS sd_gate)
