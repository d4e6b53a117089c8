add_library(aggregator_report STATIC assessment.cpp nodes.cpp packing.cpp service.cpp survey.cpp surveyor.cpp)
target_link_libraries(aggregator_report PUBLIC aggregator_history threads PRIVATE report_api)
