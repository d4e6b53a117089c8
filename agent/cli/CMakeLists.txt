add_library(cli STATIC connection.cpp fleet_connection.cpp inquiry.cpp render.cpp render_journal.cpp
                       report.cpp resize_options.cpp table.cpp uninstall.cpp)
target_link_libraries(cli PUBLIC api model report_api PRIVATE dial journal kube)

add_library(cli_advice STATIC recommend.cpp usage_file.cpp)
target_link_libraries(cli_advice PUBLIC cli recommend PRIVATE absl::strings absl::time ZLIB::ZLIB)

add_subdirectory(drain)

add_executable(plimsoll actions.cpp cluster_commands.cpp daemon_commands.cpp main.cpp)
target_link_libraries(plimsoll PRIVATE cli cli_advice cli_drain CLI11::CLI11)

# Loading gRPC's 48 shared libraries would be half of a command's time. Their archives come first and whole, so the
# linker finds no use for the shared ones.
set(archives ${grpc++_LINK_LIBRARIES} ${protobuf_LINK_LIBRARIES})
list(FILTER archives INCLUDE REGEX "/lib(grpc|gpr|absl|protobuf|re2|cares|address_sorting)[^/]*$")
list(TRANSFORM archives REPLACE "\\.so$" .a)
list(REMOVE_DUPLICATES archives)
list(JOIN archives , archives)
target_link_options(plimsoll PRIVATE LINKER:-z,pack-relative-relocs,--whole-archive,${archives},--no-whole-archive)
