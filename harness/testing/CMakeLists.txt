if(BUILD_TESTING)
  sd_library(sd_testing LINKS sd_base PkgConfig::CUNIT)
endif()
