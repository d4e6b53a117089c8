add_executable(simulation main.cpp daemon/episode.cpp daemon/node.cpp daemon/oracle.cpp daemon/stand_in_cluster.cpp
                          daemon/stand_in_kernel.cpp daemon/stand_in_threads.cpp policy/episode.cpp policy/oracle.cpp)
set_target_properties(simulation PROPERTIES OUTPUT_NAME simulate RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(simulation PRIVATE daemon)
# The stand-ins come first, so the linker takes them in place of the product's functions of the same names.
target_link_options(simulation PRIVATE -Wl,--allow-multiple-definition)

# In a batch, a function could be inlined into its caller, past its stand-in. The unit tests replace some too.
set_target_properties(simulation cgroups cri ebpf threads PROPERTIES UNITY_BUILD OFF)
set(replaced daemon/base/recorder daemon/discovery/cluster_view daemon/discovery/kubelet_view daemon/guard/guard
             daemon/guard/guard_thread daemon/guard/realtime daemon/guard/warden kube/cluster serving/process)
list(TRANSFORM replaced REPLACE ".+" ${PROJECT_SOURCE_DIR}/agent/\\0.cpp)
set_source_files_properties(${replaced} TARGET_DIRECTORY daemon kube serving PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
