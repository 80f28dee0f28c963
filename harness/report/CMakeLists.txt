sd_library(sd_report LINKS sd_process)
sd_tests(LINKS sd_report)
configure_file(report.schema.json ${PROJECT_BINARY_DIR}/share/shakedown/report.schema.json COPYONLY)
install(FILES report.schema.json DESTINATION share/shakedown)
