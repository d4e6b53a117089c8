add_library(aggregator_cluster STATIC lease.cpp mirror.cpp objects.cpp state.cpp)
target_link_libraries(aggregator_cluster PUBLIC kube threads PRIVATE absl::time spdlog::spdlog)
