add_library(threads STATIC worker.cpp)
target_link_libraries(threads PUBLIC cgroups model Threads::Threads PRIVATE spdlog::spdlog)
