// Runs the client for tests/test_client_scenarios.py. tests/client_drivers.py has the protocol.
package main

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"strconv"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"fieldmark/client"
	fieldmarkv1 "fieldmark/client/gen/fieldmark/v1"
)

func main() {
	if err := run(); err != nil {
		fmt.Println("error", int(status.Code(err)))
		fmt.Fprintln(os.Stderr, err)
	}
}

func run() error {
	conn, err := client.Connect(os.Getenv("ADDRESS"), client.Credentials{
		CAFile:   os.Getenv("CA"),
		CertFile: os.Getenv("CERT"),
		KeyFile:  os.Getenv("KEY"),
		Token:    os.Getenv("TOKEN"),
		Insecure: os.Getenv("INSECURE") != "",
	})
	if err != nil {
		return err
	}
	defer conn.Close()
	request := decode(os.Getenv("REQUEST"), &fieldmarkv1.ClassifyRequest{})
	options := client.Options{
		Models:        request.Models,
		ModelVersions: request.ModelVersions,
		OmitBranches:  request.OmitBranches,
		RetryFor:      time.Duration(must(strconv.Atoi(os.Getenv("RETRY_MS")))) * time.Millisecond,
	}
	for result, err := range client.ClassifyWith(context.Background(), conn, accounts, options) {
		if err != nil {
			return err
		}
		fmt.Println(base64.StdEncoding.EncodeToString(must(proto.Marshal(result))))
	}
	return nil
}

func accounts(yield func(*fieldmarkv1.Account) bool) {
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 1<<30)
	for lines.Scan() && yield(decode(lines.Text(), &fieldmarkv1.Account{})) {
	}
}

func decode[M proto.Message](text string, message M) M {
	return must(message, proto.Unmarshal(must(base64.StdEncoding.DecodeString(text)), message))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
