package client

import (
	"context"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	firstContact = 2 * time.Second // A server that has never answered is more likely a wrong address.
	minDelay     = 50 * time.Millisecond
	maxDelay     = 2 * time.Second
)

// A proxy that loses its server resets the stream, which gRPC reports as any of these.
func isRetryable(err error) bool {
	switch status.Code(err) {
	case codes.Unavailable, codes.Internal, codes.Canceled, codes.Unknown:
		return true
	}
	return false
}

// A backoff is exponential with jitter, within a time limit for each outage.
type backoff struct {
	retryFor, limit, delay time.Duration
	outageStart            time.Time
}

func newBackoff(retryFor time.Duration) backoff {
	return backoff{retryFor: retryFor, limit: min(retryFor, firstContact), delay: minDelay}
}

// reset records an answer, which ends any outage.
func (b *backoff) reset() {
	*b = backoff{retryFor: b.retryFor, limit: b.retryFor, delay: minDelay}
}

// wait sleeps until the next attempt. It returns false if there is to be none.
func (b *backoff) wait(ctx context.Context) bool {
	if b.outageStart.IsZero() {
		b.outageStart = time.Now()
	}
	if time.Since(b.outageStart) >= b.limit {
		return false
	}
	select {
	case <-time.After(b.delay/2 + rand.N(b.delay/2)):
	case <-ctx.Done():
	}
	b.delay = min(2*b.delay, maxDelay)
	return true
}
