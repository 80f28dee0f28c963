sd_library(sd_watch LINKS sd_report)
sd_tests(LINKS sd_watch)
