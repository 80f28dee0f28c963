# The programs write their own man pages, and the part of the reference that lists their options.
set(man_folder ${PROJECT_BINARY_DIR}/share/man/man1)
file(MAKE_DIRECTORY ${man_folder})
add_custom_command(OUTPUT ${man_folder}/shakedown.1 ${man_folder}/mrt.1
                   COMMAND shakedown --manual=man > ${man_folder}/shakedown.1
                   COMMAND mrt_program --manual=man > ${man_folder}/mrt.1
                   DEPENDS shakedown mrt_program)
add_custom_target(man_pages ALL DEPENDS ${man_folder}/shakedown.1 ${man_folder}/mrt.1)
install(DIRECTORY ${man_folder} DESTINATION share/man)

add_custom_target(reference
                  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/write-reference ${PROJECT_BINARY_DIR}
                          > ${PROJECT_SOURCE_DIR}/docs/reference.md
                  DEPENDS shakedown mrt_program)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/shakedown)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION share/doc/shakedown OPTIONAL)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/ci/templates DESTINATION share/doc/shakedown/ci)
