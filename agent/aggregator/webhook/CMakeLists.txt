add_library(aggregator_webhook STATIC admission.cpp server.cpp)
target_link_libraries(aggregator_webhook PUBLIC aggregator_access aggregator_vpa_policy serving
                                         PRIVATE absl::strings OpenSSL::SSL PkgConfig::cpp-httplib)
