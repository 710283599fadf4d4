// Runs the client for the tests and benchmarks. benchmarks/client_programs.py has the protocol.
package main

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"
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
	switch os.Getenv("MODE") {
	case "calls":
		runCalls(client.NewBatcher(conn))
	case "load":
		runLoad(client.NewBatcher(conn))
	default:
		return runStream(conn)
	}
	return nil
}

func runStream(conn *grpc.ClientConn) error {
	options := optionsOf(decode(os.Getenv("REQUEST"), &fieldmarkv1.ClassifyRequest{}))
	options.RetryFor = milliseconds(os.Getenv("RETRY_MS"))
	accounts := inputs[fieldmarkv1.Account]
	for result, err := range client.ClassifyWith(context.Background(), conn, accounts, options) {
		if err != nil {
			return err
		}
		write(result)
	}
	return nil
}

func runCalls(batcher *client.Batcher) {
	var calls sync.WaitGroup
	cancels := map[string]context.CancelFunc{}
	for request := range inputs[fieldmarkv1.ClassifyRequest] {
		if len(request.Accounts) == 0 {
			cancels[request.RequestId]()
			continue
		}
		account := request.Accounts[0]
		ctx := context.Background()
		if request.RequestId == "" {
			ctx, cancels[account.Id] = context.WithCancel(ctx)
		} else {
			ctx, cancels[account.Id] = context.WithTimeout(ctx, milliseconds(request.RequestId))
		}
		calls.Go(func() {
			result, err := batcher.ClassifyOneWith(ctx, account, optionsOf(request))
			if err != nil {
				failure := &fieldmarkv1.Error{Code: int32(status.Code(err)), Message: "failed"}
				result = &fieldmarkv1.Result{Id: account.Id, Error: failure}
			}
			write(result)
		})
	}
	calls.Wait()
}

func runLoad(batcher *client.Batcher) {
	count := must(strconv.Atoi(os.Getenv("CALLERS")))
	for request := range inputs[fieldmarkv1.ClassifyRequest] {
		var callers sync.WaitGroup
		for first := range count {
			callers.Go(func() {
				for i := first; i < len(request.Accounts); i += count {
					result := must(batcher.ClassifyOne(context.Background(), request.Accounts[i]))
					if result.Id != request.Accounts[i].Id || result.Error != nil {
						panic(result)
					}
				}
			})
		}
		callers.Wait()
		fmt.Println("done")
	}
}

func optionsOf(request *fieldmarkv1.ClassifyRequest) client.Options {
	return client.Options{
		Models:        request.Models,
		ModelVersions: request.ModelVersions,
		OmitBranches:  request.OmitBranches,
	}
}

func milliseconds(text string) time.Duration {
	return must(time.ParseDuration(text + "ms"))
}

func inputs[M any](yield func(*M) bool) {
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 1<<30)
	for lines.Scan() {
		message := new(M)
		decode(lines.Text(), any(message).(proto.Message))
		if !yield(message) {
			return
		}
	}
}

func write(result *fieldmarkv1.Result) {
	fmt.Println(base64.StdEncoding.EncodeToString(must(proto.Marshal(result))))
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
