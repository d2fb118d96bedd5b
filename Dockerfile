FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags "-s -w -X main.stamp=$VERSION" -o /out/osbproxy ./cmd/osbproxy

# The image holds no Postgres, so the proxy needs OSBPROXY_DATABASE_URL and OSBPROXY_ENCRYPTION_KEY.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/osbproxy /usr/local/bin/osbproxy
COPY LICENSE /LICENSE
USER 65532:65532
ENV PATH=/usr/local/bin OSBPROXY_LISTEN=:8080 OSBPROXY_ADMIN_LISTEN=:8081
EXPOSE 8080 8081
ENTRYPOINT ["/usr/local/bin/osbproxy"]
CMD ["serve"]
