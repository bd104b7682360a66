# The image that scripts/image makes, built from source. See docs/install.md.
ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /glim
COPY scripts/lib.sh scripts/
RUN bash -c 'source scripts/lib.sh && need_build_tools && need_packages busybox-static'
COPY . .
RUN cmake -S . -B build -G Ninja -DGLIM_TESTS=OFF && cmake --build build --target glim && \
    packaging/image-root.sh build/glim /image

FROM scratch
COPY --from=build /image /
LABEL org.opencontainers.image.title="glim" \
      org.opencontainers.image.description="A debugger for programs in production"
ENV PATH=/usr/bin
CMD ["glim", "--help"]
