# What `cmake --install` puts where. The package and the image are made from it.
install(TARGETS plimsolld plimsoll plimsoll-aggregator DESTINATION bin)

foreach(page plimsoll.1 plimsolld.8 plimsoll-aggregator.8)
  cmake_path(GET page STEM program)
  string(REGEX MATCH "[0-9]$" section ${page})
  add_custom_command(OUTPUT ${page} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/manual $<TARGET_FILE:${program}> ${section} ${page}
                     DEPENDS ${program} manual)
  list(APPEND pages ${page})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${page} DESTINATION share/man/man${section})
endforeach()
add_custom_target(programs ALL DEPENDS ${pages})

foreach(program plimsoll plimsolld plimsoll-aggregator)
  install(FILES completions/plimsoll.bash DESTINATION share/bash-completion/completions RENAME ${program})
endforeach()
install(FILES completions/_plimsoll DESTINATION share/zsh/vendor-completions)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION share/doc/plimsoll)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/plimsoll RENAME copyright)
install(SCRIPT install-service.cmake)
