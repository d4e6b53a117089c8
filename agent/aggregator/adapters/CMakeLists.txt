add_library(aggregator_adapters STATIC demand.cpp front_proxy.cpp keda.cpp metrics_api.cpp metrics_server.cpp
                                       registration.cpp)
target_link_libraries(aggregator_adapters PUBLIC aggregator_access aggregator_cluster aggregator_fleet serving
                                          PRIVATE keda_api absl::strings PkgConfig::cpp-httplib)
