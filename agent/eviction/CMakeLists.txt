add_library(eviction STATIC episodes.cpp explain.cpp lines.cpp protection.cpp ranking.cpp threshold.cpp trend.cpp victims.cpp)
target_link_libraries(eviction PUBLIC model)
