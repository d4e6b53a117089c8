add_executable(simulation main.cpp daemon/episode.cpp daemon/node.cpp daemon/oracle.cpp daemon/stand_in_cluster.cpp
                          daemon/stand_in_kernel.cpp daemon/stand_in_threads.cpp policy/episode.cpp policy/oracle.cpp)
set_target_properties(simulation PROPERTIES OUTPUT_NAME simulate RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(simulation PRIVATE daemon)
# The stand-ins come first, so the linker takes them in place of the product's functions of the same names.
target_link_options(simulation PRIVATE -Wl,--allow-multiple-definition)
