sd_library(sd_gate LINKS sd_report PkgConfig::LIBYAML)
sd_tests(LINKS sd_gate)
