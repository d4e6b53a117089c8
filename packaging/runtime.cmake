# Debian 12's C++ runtime is too old for GCC 16, so the programs bring the compiler's own. It is not linked in,
# because Debian's libraries would then load a second one, and pass streams and exceptions between the two.
find_program(GCC g++ REQUIRED)
set(RUNTIME_DIRECTORY lib/plimsoll)
set(CMAKE_INSTALL_RPATH $ORIGIN/../${RUNTIME_DIRECTORY})
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

function(ask_gcc answer question)
  execute_process(COMMAND ${GCC} ${question} OUTPUT_VARIABLE output OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
  set(${answer} ${output} PARENT_SCOPE)
endfunction()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${RUNTIME_DIRECTORY})
foreach(library libstdc++.so.6 libgcc_s.so.1)
  ask_gcc(original -print-file-name=${library})
  set(copy ${PROJECT_BINARY_DIR}/${RUNTIME_DIRECTORY}/${library})
  execute_process(COMMAND ${CMAKE_STRIP} -o ${copy} ${original} COMMAND_ERROR_IS_FATAL ANY)
  install(FILES ${copy} DESTINATION ${RUNTIME_DIRECTORY})
endforeach()
install(FILES ${CMAKE_CURRENT_LIST_DIR}/runtime.copyright DESTINATION share/doc/plimsoll)

if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  ask_gcc(directory -print-file-name=)
  add_compile_options(--gcc-install-dir=${directory})
  add_link_options(--gcc-install-dir=${directory})
endif()
