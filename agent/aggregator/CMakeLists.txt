find_package(OpenSSL REQUIRED)
find_package(SQLite3 REQUIRED)

add_library(aggregator_settings STATIC settings/settings.cpp)
target_link_libraries(aggregator_settings PUBLIC recommend settings_table)

add_library(aggregator_history STATIC history/census.cpp history/database.cpp history/history.cpp
                                      history/series.cpp history/state.cpp history/tables.cpp)
target_link_libraries(aggregator_history PUBLIC api recommend PRIVATE spdlog::spdlog SQLite3::SQLite3)

add_library(aggregator_access STATIC access/certificates.cpp access/gate.cpp access/secrets.cpp)
target_link_libraries(aggregator_access PUBLIC aggregator_settings kube PRIVATE dial serving OpenSSL::SSL)

add_library(aggregator_fleet STATIC fleet/fleet.cpp fleet/intake.cpp)
target_link_libraries(aggregator_fleet PUBLIC aggregator_history threads PRIVATE spdlog::spdlog)

add_subdirectory(adapters)
add_subdirectory(cluster)
add_subdirectory(dashboard)
add_subdirectory(prometheus)
add_subdirectory(report)
add_subdirectory(vpa)
add_subdirectory(webhook)

add_library(aggregator STATIC aggregator.cpp serve/metrics.cpp serve/service.cpp serve/stream.cpp)
target_link_libraries(aggregator PUBLIC aggregator_access aggregator_adapters aggregator_fleet aggregator_report
                                        aggregator_vpa serving)

add_executable(plimsoll-aggregator main.cpp)
target_link_libraries(plimsoll-aggregator PRIVATE aggregator aggregator_dashboard aggregator_prometheus)
