# The pods' workload. It is static because its container image holds nothing else.
find_package(Threads REQUIRED)

add_executable(load workload/activities.cpp workload/main.cpp workload/options.cpp workload/progress.cpp
                    workload/storage.cpp workload/tasks.cpp)
target_compile_options(load PRIVATE -O2 -fno-sanitize=all -Wall -Wextra -Wconversion -Wshadow -Werror)
target_link_options(load PRIVATE -static -s -fno-sanitize=all)
target_link_libraries(load PRIVATE Threads::Threads)
set_target_properties(load PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lab")
