# The tenant, or with PROGRAM=cpstub the control-plane stub. Build it from the repository's root.
ARG GOLANG_IMAGE=golang:1.26
FROM ${GOLANG_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
COPY replays/healthcheck replays/healthcheck
ARG PROGRAM=tenant
COPY replays/${PROGRAM} replays/${PROGRAM}
ARG GIT_SHA=unknown
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.gitSHA=${GIT_SHA}" -o /out/ ./replays/${PROGRAM} ./replays/healthcheck \
 && mv /out/${PROGRAM} /out/server && mkdir /out/state && chown 65534:65534 /out/state

FROM scratch
COPY --from=build --chown=65534:65534 /out/state /state
COPY --from=build /out/server /out/healthcheck /
USER 65534:65534
ENTRYPOINT ["/server"]
