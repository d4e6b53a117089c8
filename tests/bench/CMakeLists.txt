# These share no code with the daemon that they judge.
add_guest_program(witness guest/witness.cpp guest/growth.cpp guest/leak.cpp guest/limit.cpp guest/sampling.cpp)
add_guest_program(crowd guest/crowd.cpp)

add_executable(stand-in EXCLUDE_FROM_ALL host/stand_in.cpp)
target_link_libraries(stand-in PRIVATE daemon)
set_target_properties(stand-in PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lab")

add_executable(live_daemons EXCLUDE_FROM_ALL live_daemons.cpp)
target_link_libraries(live_daemons PRIVATE api cgroups dial)
set_target_properties(live_daemons PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lab")
