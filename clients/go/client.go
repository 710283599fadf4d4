// Package client classifies accounts on a Fieldmark server, in a stream or one at a time.
package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	fieldmarkv1 "fieldmark/client/gen/fieldmark/v1"
)

const maxInFlight = 8 // Messages that are sent and unanswered.

var errStopped = errors.New("the caller left its loop")

// Options are those of one call. The zero value asks for every model.
type Options struct {
	Models        []string
	ModelVersions map[string]string // By name. A server that has another refuses the call.
	OmitBranches  bool
	Explain       bool
	RetryFor      time.Duration // The longest outage for a stream to wait out. Zero is a minute; negative, none.
}

func (o Options) request(accounts batch) *fieldmarkv1.ClassifyRequest {
	return &fieldmarkv1.ClassifyRequest{
		Accounts:      accounts.accounts(),
		Models:        o.Models,
		ModelVersions: o.ModelVersions,
		OmitBranches:  o.OmitBranches,
		Explain:       o.Explain,
	}
}

// Classify is [ClassifyWith] for these models. No models means all of them.
func Classify(
	ctx context.Context,
	conn grpc.ClientConnInterface,
	accounts iter.Seq[*fieldmarkv1.Account],
	models ...string,
) iter.Seq2[*fieldmarkv1.Result, error] {
	return ClassifyWith(ctx, conn, accounts, Options{Models: models})
}

// ClassifyWith yields one result per account, in order, and stops at the first error.
// The accounts are read on another goroutine. If the stream is lost, what it left unanswered is
// sent again on a new one.
func ClassifyWith(
	ctx context.Context,
	conn grpc.ClientConnInterface,
	accounts iter.Seq[*fieldmarkv1.Account],
	options Options,
) iter.Seq2[*fieldmarkv1.Result, error] {
	return func(yield func(*fieldmarkv1.Result, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		c := call{
			conn:    conn,
			options: options,
			yield:   yield,
			backoff: newBackoff(cmp.Or(options.RetryFor, time.Minute)),
			batches: readBatches(ctx, accounts),
		}
		if err := c.run(ctx); err != nil {
			yield(nil, err)
		}
	}
}

// A call is the state that outlasts a stream. Only the caller's goroutine changes it.
type call struct {
	conn       grpc.ClientConnInterface
	options    Options
	yield      func(*fieldmarkv1.Result, error) bool
	backoff    backoff
	batches    <-chan batch // Nil once the accounts have ended.
	unanswered []batch
}

type reply struct {
	response *fieldmarkv1.ClassifyResponse
	err      error
}

func (c *call) run(ctx context.Context) error {
	for {
		err := c.runStream(ctx)
		if err == errStopped {
			return nil
		}
		if ctx.Err() != nil {
			return status.FromContextError(ctx.Err()).Err()
		}
		if !isRetryable(err) || isClosed(c.conn) {
			return err
		}
		if len(c.unanswered) > 0 {
			if !c.backoff.wait(ctx) {
				return err
			}
		} else if c.batches == nil {
			return nil
		} else if next, ok := <-c.batches; ok { // Waiting for an account is not an outage.
			c.unanswered = append(c.unanswered, next)
		} else {
			return status.FromContextError(ctx.Err()).Err() // Nil, if the accounts ended.
		}
	}
}

// runStream sends and receives until the stream ends, and returns why it did.
func (c *call) runStream(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	service := fieldmarkv1.NewClassifierServiceClient(c.conn)
	stream, err := service.ClassifyStream(ctx, grpc.MaxCallRecvMsgSize(2*maxMessageBytes))
	if err != nil {
		return err
	}
	// The server stops reading while its responses go unread, so both happen at once.
	outgoing, replies := make(chan batch, maxInFlight), make(chan reply)
	go send(stream, outgoing, c.options)
	go receive(ctx, stream, replies)
	for _, again := range c.unanswered {
		outgoing <- again
	}
	if c.batches == nil {
		close(outgoing)
	}
	for {
		batches := c.batches
		if len(c.unanswered) == maxInFlight {
			batches = nil
		}
		select {
		case next, ok := <-batches:
			if ok {
				c.unanswered = append(c.unanswered, next)
				outgoing <- next
			} else {
				c.batches = nil
				close(outgoing)
			}
		case reply := <-replies:
			if reply.err != nil {
				return reply.err
			}
			if err := c.deliver(reply.response); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// deliver yields the results of the oldest unanswered batch.
func (c *call) deliver(response *fieldmarkv1.ClassifyResponse) error {
	var oldest batch
	if len(c.unanswered) > 0 {
		oldest = c.unanswered[0]
	}
	results, err := oldest.results(response)
	if err != nil {
		return err
	}
	c.unanswered = c.unanswered[1:]
	c.backoff.reset()
	for _, result := range results {
		if !c.yield(result, nil) {
			return errStopped
		}
	}
	return nil
}

func send(stream fieldmarkv1.ClassifierService_ClassifyStreamClient, batches <-chan batch, o Options) {
	for {
		select {
		case next, ok := <-batches:
			if !ok {
				_ = stream.CloseSend()
				return
			}
			// A failed Send ends the stream, and Recv then reports why.
			_ = stream.Send(o.request(next))
		case <-stream.Context().Done():
			return
		}
	}
}

func receive(
	ctx context.Context,
	stream fieldmarkv1.ClassifierService_ClassifyStreamClient,
	replies chan<- reply,
) {
	for {
		response, err := stream.Recv()
		if err == io.EOF {
			err = status.Error(codes.Unavailable, "the server ended the stream early")
		}
		if !put(ctx, replies, reply{response, err}) || err != nil {
			return
		}
	}
}

func isClosed(conn grpc.ClientConnInterface) bool {
	own, ok := conn.(*grpc.ClientConn)
	return ok && own.GetState() == connectivity.Shutdown
}
