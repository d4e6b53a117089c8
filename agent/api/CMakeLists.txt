add_proto_library(api node)
