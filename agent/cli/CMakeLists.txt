add_library(cli STATIC connection.cpp fleet_connection.cpp inquiry.cpp render.cpp render_journal.cpp
                       report.cpp resize_options.cpp table.cpp uninstall.cpp)
target_link_libraries(cli PUBLIC api model report_api PRIVATE dial journal kube)

add_library(cli_advice STATIC recommend.cpp usage_file.cpp)
target_link_libraries(cli_advice PUBLIC cli recommend PRIVATE absl::strings absl::time ZLIB::ZLIB)

add_subdirectory(drain)

add_executable(plimsoll actions.cpp cluster_commands.cpp daemon_commands.cpp main.cpp)
# Optimising CLI11 would double the build time of these, and gain nothing.
set_source_files_properties(cluster_commands.cpp daemon_commands.cpp main.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_link_libraries(plimsoll PRIVATE cli cli_advice cli_drain CLI11::CLI11)
