add_library(aggregator_prometheus STATIC importer.cpp queries.cpp)
target_link_libraries(aggregator_prometheus PUBLIC aggregator_history kube threads PRIVATE spdlog::spdlog absl::strings)
