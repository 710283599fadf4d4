// tests/test_languages.py starts a server, and writes the accounts and Python's results for them.
package client

import (
	"os"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	fieldmarkv1 "fieldmark/client/gen/fieldmark/v1"
)

func connect(t *testing.T) *grpc.ClientConn {
	plain := grpc.WithTransportCredentials(insecure.NewCredentials())
	conn, err := grpc.NewClient(os.Getenv("FIELDMARK_SERVER"), plain)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func load(t *testing.T, variable string, message proto.Message) {
	text, err := os.ReadFile(os.Getenv(variable))
	if err == nil {
		err = protojson.Unmarshal(text, message)
	}
	if err != nil {
		t.Fatal(variable, err)
	}
}

func TestResultsAreThoseThatPythonGets(t *testing.T) {
	var request fieldmarkv1.ClassifyRequest
	var expected, found fieldmarkv1.ClassifyResponse
	load(t, "TEST_REQUEST", &request)
	load(t, "TEST_RESPONSE", &expected)
	for result, err := range Classify(t.Context(), connect(t), slices.Values(request.Accounts)) {
		if err != nil {
			t.Fatal(err)
		}
		found.Results = append(found.Results, result)
	}
	if len(found.Results) == 0 || !proto.Equal(&expected, &found) {
		t.Fatalf("%d results, which differ from the %d expected", len(found.Results), len(expected.Results))
	}
}

func TestAnUnknownModelIsAnError(t *testing.T) {
	var last error
	for _, last = range Classify(t.Context(), connect(t), slices.Values([]*fieldmarkv1.Account{{}}), "nope") {
	}
	if status.Code(last) != codes.NotFound {
		t.Fatal(last)
	}
}
