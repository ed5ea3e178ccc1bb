# The image of faultproxy itself: one static binary, not run as root.
ARG GOLANG_IMAGE=golang:1.26
FROM ${GOLANG_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
COPY cmd cmd
COPY internal internal
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w" -o /out/faultproxy ./cmd/faultproxy \
 && mkdir -p /etc/ssl/certs && cp -RL /etc/ssl/certs /out/certs

FROM scratch
COPY --from=build /out/faultproxy /faultproxy
COPY --from=build /out/certs /etc/ssl/certs
USER 65534:65534
HEALTHCHECK --interval=1s --retries=30 CMD ["/faultproxy", "status"]
ENTRYPOINT ["/faultproxy"]
CMD ["serve", "--host", "0.0.0.0"]
