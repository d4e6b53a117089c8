add_proto_library(api journal node targets fleet)
