add_library(aggregator_report STATIC assessment.cpp service.cpp survey.cpp surveyor.cpp)
target_link_libraries(aggregator_report PUBLIC aggregator_history threads PRIVATE report_api)
