package client

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	fieldmarkv1 "fieldmark/client/gen/fieldmark/v1"
)

const (
	accountsPerMessage = 128
	bytesPerMessage    = 1 << 20 // A larger account is sent alone.
	maxMessageBytes    = 32 << 20
	maxAccountBytes    = maxMessageBytes - 1<<16 // Leaves room for the rest of the request.
)

// An entry is an account as it was when it was read. One that cannot be sent goes empty, so that
// the response has a result for its refusal to replace.
type entry struct {
	account *fieldmarkv1.Account
	size    int
	refusal *fieldmarkv1.Result
}

func newEntry(account *fieldmarkv1.Account) entry {
	data, err := proto.Marshal(account) // It fails on text that is not UTF-8.
	if len(data) > maxAccountBytes {
		err = fmt.Errorf("%d bytes; the most is %d", len(data), maxAccountBytes)
	}
	if err != nil {
		return entry{account: &fieldmarkv1.Account{}, refusal: &fieldmarkv1.Result{
			Id:    strings.ToValidUTF8(account.GetId(), "?"),
			Error: &fieldmarkv1.Error{Code: int32(codes.InvalidArgument), Message: err.Error()},
		}}
	}
	return entry{account: proto.CloneOf(account), size: len(data)}
}

// A batch is the accounts of one message.
type batch []entry

func (b batch) accounts() []*fieldmarkv1.Account {
	accounts := make([]*fieldmarkv1.Account, len(b))
	for i, each := range b {
		accounts[i] = each.account
	}
	return accounts
}

// results gives one result for each account, from the server's response to them.
func (b batch) results(response *fieldmarkv1.ClassifyResponse) ([]*fieldmarkv1.Result, error) {
	if refusal := response.GetError(); refusal.GetCode() != 0 {
		return nil, status.Error(codes.Code(refusal.Code), refusal.Message)
	}
	if len(b) == 0 || len(b) != len(response.Results) {
		return nil, status.Error(codes.DataLoss, "the server sent the wrong number of results")
	}
	results := make([]*fieldmarkv1.Result, len(b))
	for i, each := range b {
		results[i] = cmp.Or(each.refusal, response.Results[i])
	}
	return results, nil
}

// readBatches offers whatever accounts are waiting, so a slow source is not delayed and a fast one
// fills messages. The channel is closed when the accounts or ctx end.
func readBatches(ctx context.Context, accounts iter.Seq[*fieldmarkv1.Account]) <-chan batch {
	entries, batches := make(chan entry), make(chan batch)
	go func() {
		defer close(entries)
		for account := range accounts {
			if !put(ctx, entries, newEntry(account)) {
				return
			}
		}
	}()
	go gather(ctx, entries, batches)
	return batches
}

func gather(ctx context.Context, entries <-chan entry, batches chan<- batch) {
	defer close(batches)
	var waiting batch
	size := 0
	for {
		offer := batches
		if len(waiting) == 0 {
			offer = nil
		}
		select {
		case offer <- waiting:
			waiting, size = nil, 0
		case next, ok := <-entries:
			fits := len(waiting) < accountsPerMessage && size+next.size <= bytesPerMessage
			if len(waiting) > 0 && !(ok && fits) {
				ok = put(ctx, batches, waiting) && ok
				waiting, size = nil, 0
			}
			if !ok {
				return
			}
			waiting, size = append(waiting, next), size+next.size
		case <-ctx.Done():
			return
		}
	}
}

// put sends a value, unless ctx ends first.
func put[T any](ctx context.Context, channel chan<- T, value T) bool {
	select {
	case channel <- value:
		return true
	case <-ctx.Done():
		return false
	}
}
