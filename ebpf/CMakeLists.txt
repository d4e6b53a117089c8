find_program(BPF_CLANG NAMES clang-22 clang REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin REQUIRED)

set(out ${PROJECT_BINARY_DIR}/generated/ebpf)
file(MAKE_DIRECTORY ${out})
add_custom_command(
  OUTPUT ${out}/probes.skel.h
  COMMAND ${BPF_CLANG} -std=gnu23 -target bpf -mcpu=v3 -O2 -g -Wall -Werror
          -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -I ${PROJECT_SOURCE_DIR} -I /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
          -c ${CMAKE_CURRENT_SOURCE_DIR}/probes.bpf.c -o ${out}/unlinked.bpf.o
  COMMAND ${BPFTOOL} gen object ${out}/probes.bpf.o ${out}/unlinked.bpf.o
  COMMAND ${BPFTOOL} gen skeleton ${out}/probes.bpf.o name plimsoll_bpf > ${out}/probes.skel.h
  DEPENDS probes.bpf.c disk.bpf.h kernel.bpf.h records.h shared.bpf.h)

add_library(ebpf STATIC probes.cpp ${out}/probes.skel.h)
target_link_libraries(ebpf PUBLIC absl::statusor PRIVATE PkgConfig::libbpf)
