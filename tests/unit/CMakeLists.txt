find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
# Its headers use std::aligned_storage.
target_compile_options(rapidcheck INTERFACE -Wno-deprecated-declarations)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp)
# Not in `all`: they are meant for the sanitized tree.
add_executable(unit_tests EXCLUDE_FROM_ALL ${sources})
set_target_properties(unit_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_compile_definitions(unit_tests PRIVATE PLIMSOLL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Optimising the tests themselves would double their build time, and gain nothing.
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE aggregator daemon cli cri_proto PkgConfig::cpp-httplib GTest::gmock_main rapidcheck)
target_link_libraries(unit_tests PRIVATE aggregator_prometheus cli_advice cli_drain)
add_test(NAME unit COMMAND unit_tests)
set_tests_properties(unit PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)

# The part that `tests/run threads` builds again, with TSan.
list(FILTER sources INCLUDE REGEX "/unit/(threads/.*|daemon/guard|journal/file|kube/cluster)_test.cpp$")
add_executable(thread_tests EXCLUDE_FROM_ALL ${sources})
set_target_properties(thread_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(thread_tests PRIVATE aggregator_fleet daemon PkgConfig::cpp-httplib GTest::gmock_main rapidcheck)

if(PRECOMPILE_HEADERS)
  include(precompiled.cmake)
endif()
