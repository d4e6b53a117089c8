# A program for the guests. It is static, because a container's image holds nothing else.
function(add_guest_program name)
  add_executable(${name} ${ARGN})
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  # A libstdc++ that was built for an older glibc names these weakly, which would leave them null.
  target_link_options(${name} PRIVATE -static -s -fno-sanitize=all
                      LINKER:-u,pthread_create,-u,pthread_join,-u,pthread_detach,-u,pthread_once)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lab)
endfunction()

add_guest_program(load workload/activities.cpp workload/main.cpp workload/options.cpp workload/progress.cpp
                  workload/storage.cpp workload/tasks.cpp)
