// Package client streams accounts through a Fieldmark server.
package client

import (
	"context"
	"io"
	"iter"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	fieldmarkv1 "fieldmark/client/gen/fieldmark/v1"
)

// A message costs the server more than a profile does, so each carries many.
const (
	accountsPerMessage = 64
	bytesPerMessage    = 1 << 20
)

// Classify yields one result per account, in order, and stops at the first error.
// No models means all of them. The accounts are read on another goroutine.
func Classify(
	ctx context.Context,
	conn grpc.ClientConnInterface,
	accounts iter.Seq[*fieldmarkv1.Account],
	models ...string,
) iter.Seq2[*fieldmarkv1.Result, error] {
	return func(yield func(*fieldmarkv1.Result, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := fieldmarkv1.NewClassifierServiceClient(conn).ClassifyStream(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		// The server stops reading while its responses go unread, so both happen at once.
		go send(stream, accounts, models)
		for {
			response, err := stream.Recv()
			if err == io.EOF {
				return
			}
			if refusal := response.GetError(); refusal != nil {
				err = status.Error(codes.Code(refusal.Code), refusal.Message)
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, result := range response.Results {
				if !yield(result, nil) {
					return
				}
			}
		}
	}
}

// A failed Send ends the stream, and Recv then reports why.
func send(
	stream fieldmarkv1.ClassifierService_ClassifyStreamClient,
	accounts iter.Seq[*fieldmarkv1.Account],
	models []string,
) {
	defer stream.CloseSend()
	request, size := &fieldmarkv1.ClassifyRequest{Models: models}, 0
	for account := range accounts {
		request.Accounts = append(request.Accounts, account)
		size += proto.Size(account)
		if len(request.Accounts) == accountsPerMessage || size >= bytesPerMessage {
			if stream.Send(request) != nil {
				return
			}
			request, size = &fieldmarkv1.ClassifyRequest{Models: models}, 0
		}
	}
	if len(request.Accounts) > 0 {
		_ = stream.Send(request)
	}
}
