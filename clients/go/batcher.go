package client

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	fieldmarkv1 "fieldmark/client/gen/fieldmark/v1"
)

const (
	// A message is answered when its slowest account is, so only accounts of like cost share one.
	maxProfileBytes, maxTimelineBytes = 1 << 11, 1 << 16
	timelinesPerMessage               = 16

	// A message has a large fixed cost at the server. So while this many messages or calls are in
	// flight, new calls wait for those callers to get their results and call again, and all leave
	// together.
	manyMessages, manyCalls = 2, 8
	maxWait                 = 50 * time.Millisecond // After this they leave anyway.
)

// A Batcher classifies one account per call. Calls that goroutines make on it at the same time
// share messages, which costs the server far less. Closing its connection ends them.
type Batcher struct {
	service fieldmarkv1.ClassifierServiceClient
	mutex   sync.Mutex // Guards the groups, with their calls and messages.
	groups  map[groupKey]*group
}

// NewBatcher gives a Batcher. It starts nothing, and needs no closing of its own.
func NewBatcher(conn grpc.ClientConnInterface) *Batcher {
	return &Batcher{service: fieldmarkv1.NewClassifierServiceClient(conn), groups: map[groupKey]*group{}}
}

// ClassifyOne is [Batcher.ClassifyOneWith] for these models. No models means all of them.
func (b *Batcher) ClassifyOne(
	ctx context.Context,
	account *fieldmarkv1.Account,
	models ...string,
) (*fieldmarkv1.Result, error) {
	return b.ClassifyOneWith(ctx, account, Options{Models: models})
}

// ClassifyOneWith gives the account's result. The deadline and cancellation of ctx end this call
// alone. Its values, such as outgoing metadata, are not sent, since the message is also others'.
func (b *Batcher) ClassifyOneWith(
	ctx context.Context,
	account *fieldmarkv1.Account,
	options Options,
) (*fieldmarkv1.Result, error) {
	if ctx.Err() != nil {
		return nil, status.FromContextError(ctx.Err()).Err()
	}
	request := options.request(nil)
	packed, err := proto.MarshalOptions{Deterministic: true}.Marshal(request)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	c := &sharedCall{entry: newEntry(account), started: time.Now(), outcome: make(chan outcome, 1)}
	c.deadline, _ = ctx.Deadline()
	g := b.add(c, keyFor(c, packed), request)
	defer b.leave(c, g)
	select {
	case got := <-c.outcome:
		return got.result, got.err
	case <-ctx.Done():
		return nil, status.FromContextError(ctx.Err()).Err()
	}
}

type sharedCall struct {
	entry
	started, deadline time.Time // The deadline is zero if there is none.
	outcome           chan outcome
	message           *message // Nil until it is sent.
}

type outcome struct {
	result *fieldmarkv1.Result
	err    error
}

// A message is one unary request. It is in flight until its last caller has left.
type message struct {
	calls   []*sharedCall
	callers int           // Those that have not left.
	left    chan struct{} // Closed when all have.
}

// A group is the calls that may share a message. Those of other groups never wait for them.
type group struct {
	key             groupKey
	options         *fieldmarkv1.ClassifyRequest // It has no accounts.
	waiting         []*sharedCall
	messages, calls int // In flight.
	timer           *time.Timer
}

type groupKey struct {
	options            string
	accountsPerMessage int
	alone              *sharedCall // Set for a call that shares with none.
}

func keyFor(c *sharedCall, options []byte) groupKey {
	switch {
	case len(c.account.GetAvatar()) > 0 || c.size > maxTimelineBytes: // A picture's size does not show its cost.
		return groupKey{accountsPerMessage: 1, alone: c}
	case c.size > maxProfileBytes:
		return groupKey{options: string(options), accountsPerMessage: timelinesPerMessage}
	default:
		return groupKey{options: string(options), accountsPerMessage: accountsPerMessage}
	}
}

func (b *Batcher) add(c *sharedCall, key groupKey, options *fieldmarkv1.ClassifyRequest) *group {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	g := b.groups[key]
	if g == nil {
		g = &group{key: key, options: proto.CloneOf(options)}
		b.groups[key] = g
	}
	g.waiting = append(g.waiting, c)
	b.sendReady(g)
	return g
}

// leave drops a call that is unsent, and ends a message once all its callers have left.
func (b *Batcher) leave(c *sharedCall, g *group) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if c.message == nil {
		g.waiting = slices.DeleteFunc(g.waiting, func(other *sharedCall) bool { return other == c })
	} else if c.message.callers--; c.message.callers == 0 {
		close(c.message.left)
	}
}

// sendReady sends what may leave now, and sets the timer for the rest. The mutex must be held.
func (b *Batcher) sendReady(g *group) {
	for len(g.waiting) > 0 && g.messages < maxInFlight {
		isQuiet := g.messages < manyMessages && g.calls < manyCalls
		wait := maxWait - time.Since(g.waiting[0].started)
		if !isQuiet && len(g.waiting) < g.key.accountsPerMessage && wait > 0 {
			b.wakeAfter(g, wait)
			return
		}
		count := min(len(g.waiting), g.key.accountsPerMessage)
		m := &message{calls: slices.Clone(g.waiting[:count]), callers: count, left: make(chan struct{})}
		clear(g.waiting[:count])
		g.waiting = g.waiting[count:]
		for _, c := range m.calls {
			c.message = m
		}
		g.messages, g.calls = g.messages+1, g.calls+count
		go b.run(g, m)
	}
}

func (b *Batcher) wakeAfter(g *group, wait time.Duration) {
	if g.timer == nil {
		g.timer = time.AfterFunc(wait, func() {
			b.mutex.Lock()
			defer b.mutex.Unlock()
			g.timer = nil
			b.sendReady(g)
		})
	}
}

// run keeps a message in flight until its callers have left, and then cancels it if it is unanswered.
func (b *Batcher) run(g *group, m *message) {
	ctx, cancel := m.context()
	go b.exchange(ctx, g.options, m.calls)
	<-m.left
	cancel()

	b.mutex.Lock()
	defer b.mutex.Unlock()
	g.messages, g.calls = g.messages-1, g.calls-len(m.calls)
	b.sendReady(g)
	if g.messages == 0 {
		delete(b.groups, g.key)
	}
}

// context lasts until the message's last deadline. Each caller keeps to its own.
func (m *message) context() (context.Context, context.CancelFunc) {
	var last time.Time
	for _, c := range m.calls {
		if c.deadline.IsZero() {
			return context.WithCancel(context.Background())
		}
		if c.deadline.After(last) {
			last = c.deadline
		}
	}
	return context.WithDeadline(context.Background(), last)
}

// exchange sends the calls in one request, and gives each its outcome.
func (b *Batcher) exchange(ctx context.Context, options *fieldmarkv1.ClassifyRequest, calls []*sharedCall) {
	entries := make(batch, len(calls))
	for i, c := range calls {
		entries[i] = c.entry
	}
	request := proto.CloneOf(options)
	request.Accounts = entries.accounts()
	// gRPC retries only requests that fit in its buffer, whose default is 256 KiB.
	response, err := b.service.Classify(ctx, request,
		grpc.MaxCallRecvMsgSize(2*maxMessageBytes), grpc.MaxRetryRPCBufferSize(2*maxMessageBytes))
	var results []*fieldmarkv1.Result
	if err == nil {
		results, err = entries.results(response)
	}
	for i, c := range calls {
		if err != nil {
			c.outcome <- outcome{err: err}
		} else {
			c.outcome <- outcome{result: results[i]}
		}
	}
}
