sd_library(sd_report LINKS sd_core)
sd_tests(LINKS sd_report)
