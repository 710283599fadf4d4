package main

import (
	"math/rand"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	grace        = 3 * time.Second        // After the end. What is unanswered then is an error.
	shortestWait = 100 * time.Microsecond // Waking for each message would cost more than sending it.
)

// A run tells senders when to send, and counts what they get back.
type run struct {
	messages    [][]byte
	from, until time.Time      // The measured part.
	arrivals    chan time.Time // The planned times of an open loop, or nil.
	sent, open  atomic.Int64   // Messages. In an open loop, one is open from its planned time.

	lock       sync.Mutex
	accounts   int
	errors     int
	firstError string
	latencies  []time.Duration
}

type report struct {
	Rate       float64  `json:"rate"`   // Accounts answered a second.
	Errors     int      `json:"errors"` // Messages not wholly answered, the warm-up's too.
	FirstError string   `json:"first_error"`
	P50        *float64 `json:"p50"` // Milliseconds for a message. Null if none was answered.
	P99        *float64 `json:"p99"`
	Cores      float64  `json:"cores"` // That this program kept busy.
}

func newRun(messages [][]byte, warm, length time.Duration, rate float64) *run {
	from := time.Now().Add(warm)
	r := &run{messages: messages, from: from, until: from.Add(length)}
	if rate > 0 {
		r.arrivals = make(chan time.Time, 1<<18)
		go r.pace(rate)
	}
	return r
}

// pace plans Poisson arrivals, whether or not the server keeps up.
func (r *run) pace(rate float64) {
	defer close(r.arrivals)
	// time.Sleep is up to a millisecond late in an idle process, which would count as latency.
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK)
	check(err)
	timer, ticks, random := os.NewFile(uintptr(fd), "timer"), make([]byte, 8), rand.New(rand.NewSource(0))
	for planned := time.Now(); planned.Before(r.until); planned = planned.Add(duration(random.ExpFloat64() / rate)) {
		if wait := time.Until(planned); wait > 0 {
			once := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(max(wait, shortestWait)))}
			check(unix.TimerfdSettime(fd, 0, &once, nil))
			_, err := timer.Read(ticks)
			check(err)
		}
		r.open.Add(1)
		r.arrivals <- planned
	}
}

// next waits until a message is due. Its latency counts from since, so a late sender hides nothing.
// Each message must be followed by a call to record.
func (r *run) next() (message []byte, since time.Time, more bool) {
	if r.arrivals != nil {
		since, more = <-r.arrivals
	} else if since = time.Now(); since.Before(r.until) {
		more = true
		r.open.Add(1)
	}
	return r.messages[int(r.sent.Add(1))%len(r.messages)], since, more
}

func (r *run) record(since time.Time, reply []byte, err error) {
	now, accounts := time.Now(), 0
	if err == nil {
		accounts, err = countAnswers(reply)
	}
	r.lock.Lock()
	if now.After(r.from) && now.Before(r.until) {
		r.accounts += accounts
	}
	if err != nil {
		r.countErrors(1, err.Error())
	} else if since.After(r.from) {
		r.latencies = append(r.latencies, now.Sub(since))
	}
	r.open.Add(-1)
	r.lock.Unlock()
	if err != nil {
		time.Sleep(time.Millisecond) // A dead server fails at once; do not spin on it.
	}
}

func (r *run) countErrors(count int, text string) {
	if r.errors == 0 && count > 0 {
		r.firstError = text
	}
	r.errors += count
}

// wait returns once the run has ended and its last messages are answered.
func (r *run) wait() report {
	time.Sleep(time.Until(r.from))
	before := cpuTime()
	time.Sleep(time.Until(r.until))
	spent, seconds := cpuTime()-before, r.until.Sub(r.from).Seconds()
	for r.open.Load() > 0 && time.Since(r.until) < grace {
		time.Sleep(5 * time.Millisecond)
	}
	r.lock.Lock() // For good: later answers do not count.
	r.countErrors(int(r.open.Load()), "no answer in time")
	slices.Sort(r.latencies)
	return report{
		Rate: float64(r.accounts) / seconds, Errors: r.errors, FirstError: r.firstError,
		P50: percentile(r.latencies, 50), P99: percentile(r.latencies, 99), Cores: spent.Seconds() / seconds,
	}
}

func percentile(sorted []time.Duration, percent int) *float64 {
	if len(sorted) == 0 {
		return nil
	}
	return new(sorted[len(sorted)*percent/100].Seconds() * 1e3)
}

func cpuTime() time.Duration {
	var usage unix.Rusage
	check(unix.Getrusage(unix.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
