if(NOT SHAKEDOWN_FUZZ_VARIANT)
  add_subdirectory(cuda)
endif()
sd_tests()
