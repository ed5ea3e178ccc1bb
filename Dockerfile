# The last stage is faultproxy's own image. `--target toxiproxy` gives one that stands in for Toxiproxy's.
ARG GOLANG_IMAGE=golang:1.26
FROM ${GOLANG_IMAGE} AS build
WORKDIR /src
ENV CGO_ENABLED=0
COPY go.mod go.sum ./
COPY cmd cmd
COPY internal internal
RUN go build -trimpath -ldflags "-s -w" -o /out/faultproxy ./cmd/faultproxy \
 && mkdir -p /etc/ssl/certs && cp -RL /etc/ssl/certs /out/certs

FROM build AS build-toxiproxy
RUN go build -trimpath -ldflags "-s -w" -o /image/toxiproxy-cli github.com/Shopify/toxiproxy/v2/cmd/cli \
 && cp "$(go list -m -f '{{.Dir}}' github.com/Shopify/toxiproxy/v2)/LICENSE" /image/toxiproxy-cli.LICENSE \
 && mkdir -p /image/etc/ssl && mv /out/certs /image/etc/ssl/certs \
 && mv /out/faultproxy /image/toxiproxy && ln -s toxiproxy /image/faultproxy

# As in Toxiproxy's image, it runs as root, so it reads the same mounts; and it has no health check, since -port may move the API.
FROM scratch AS toxiproxy
COPY --from=build-toxiproxy /image /
ENV LOG_LEVEL=info FAULTPROXY_NO_AUTH=true
EXPOSE 8474
ENTRYPOINT ["/toxiproxy"]
CMD ["-host=0.0.0.0"]

FROM scratch
COPY --from=build /out/faultproxy /faultproxy
COPY --from=build /out/certs /etc/ssl/certs
USER 65534:65534
HEALTHCHECK --interval=1s --retries=30 CMD ["/faultproxy", "status"]
ENTRYPOINT ["/faultproxy"]
CMD ["serve", "--host", "0.0.0.0"]
