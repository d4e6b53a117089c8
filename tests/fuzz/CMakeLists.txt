# Each links only the library that it tests. They are built by tests/fuzz/run, in a tree of their own.
function(add_fuzzer name library)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE ${library} model absl::strings)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

add_fuzzer(journal_entries journal)
add_fuzzer(journal_file journal)
add_fuzzer(kernel_files cgroups)
add_fuzzer(quantities model)
add_fuzzer(selectors kube)
add_fuzzer(thresholds eviction)
add_fuzzer(traces cli_advice)
