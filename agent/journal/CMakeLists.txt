find_package(ZLIB REQUIRED)

add_library(journal STATIC case.cpp file.cpp replay.cpp story.cpp)
target_link_libraries(journal PUBLIC api cgroups settings PRIVATE ZLIB::ZLIB)
