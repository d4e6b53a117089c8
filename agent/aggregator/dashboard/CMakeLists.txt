set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS style.css copy.js)
file(READ style.css style)
file(READ copy.js script)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/agent/aggregator/dashboard/assets.h @ONLY CONTENT [[
#pragma once
inline constexpr const char* kStyleSheet = R"css(@style@)css";
inline constexpr const char* kCopyScript = R"js(@script@)js";
]])

add_library(aggregator_dashboard STATIC chart.cpp cluster_pages.cpp dashboard.cpp html.cpp layout.cpp
                                        workload_pages.cpp)
target_link_libraries(aggregator_dashboard PUBLIC aggregator_report serving
                                           PRIVATE journal kube absl::strings PkgConfig::cpp-httplib)
