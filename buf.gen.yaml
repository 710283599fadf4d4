# `make stubs` runs this. For another language, add its plugin here.
version: v2
inputs:
  - directory: proto
managed:
  enabled: true
  override:
    - file_option: go_package_prefix
      value: fieldmark/client/gen
plugins:
  - local: [go, -C, clients/go, tool, protoc-gen-go]
    out: clients/go/gen
    opt: paths=source_relative
  - local: [go, -C, clients/go, tool, protoc-gen-go-grpc]
    out: clients/go/gen
    opt: paths=source_relative
  - local: clients/node/node_modules/.bin/protoc-gen-es
    out: clients/node/gen
    opt: [target=js+dts, import_extension=js]
