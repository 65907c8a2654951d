# The images for deploy/envhost.yaml. From the top of a checkout:
#
#   docker build -f deploy/Dockerfile -t envhost .
#   docker build -f deploy/Dockerfile -t envhost-guest --target guest .
#
# To compile nothing, give in place of `.` a folder that holds one envhost_*.deb.
ARG BASE=debian:12-slim

FROM ${BASE} AS package
COPY . /source
RUN cd /source \
 && if [ -x scripts/package ]; then \
      mv "$(scripts/package --deb)" /envhost.deb; \
    else \
      mv envhost_*.deb /envhost.deb; \
    fi \
 && dpkg-deb --extract /envhost.deb /unpacked

# For `guest_image`, which brings the guest to images that have no shell.
FROM scratch AS guest
COPY --from=package /unpacked/usr/lib/envhost/envhost-guest /envhost-guest
USER 65534:65534

FROM ${BASE} AS server
COPY --from=package /envhost.deb /tmp/
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive \
    apt-get install --yes --no-install-recommends ca-certificates /tmp/envhost.deb \
 && rm -rf /tmp/envhost.deb /var/lib/apt/lists/* \
 && install -d -o 65534 -g 65534 /var/lib/envhost \
 # So this image can be the `guest_image` too.
 && ln /usr/lib/envhost/envhost-guest /envhost-guest
USER 65534:65534
ENV ENVHOST_STATE_DIR=/var/lib/envhost/state
ENTRYPOINT ["envhost"]
