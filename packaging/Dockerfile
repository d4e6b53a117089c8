# The same image as packaging/image writes. From the top of the tree:
#   docker build -f packaging/Dockerfile -t localhost/plimsoll:0.1.0 .
FROM debian:12 AS build
# It fetches GCC 16 and CMake 4.4.
COPY --from=mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/
COPY . /source
RUN /source/packaging/rootfs /rootfs

FROM scratch
COPY --from=build /rootfs /
USER 65532:65532
ENV PATH=/usr/bin
CMD ["plimsoll", "--help"]
